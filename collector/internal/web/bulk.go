package web

import (
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (c *Console) bulks(r *http.Request) (view, error) {
	list, paging := listingOf[wire.Bulk](r)
	found, err := c.ops.Bulks(r.Context(), paging)
	if err != nil {
		return view{}, err
	}
	list.fill(r, found)
	return view{"bulks", "Bulk retries", list}, nil
}

// previewBulk's form carries the preview's own filter, whose times are fixed, so
// what is started is what was counted however long the page has been open.
func (c *Console) previewBulk(r *http.Request) (view, error) {
	filter, err := wire.ParseCallFilter(r.URL.Query(), time.Now().UTC())
	if err != nil {
		return view{}, err
	}
	preview, err := c.ops.StartBulk(r.Context(), wire.BulkRequest{CallFilter: filter, DryRun: true})
	if err != nil {
		return view{}, err
	}
	return view{"preview", "Bulk retry", preview}, nil
}

func (c *Console) startBulk(r *http.Request) (string, error) {
	filter, err := wire.ParseCallFilter(r.PostForm, time.Now().UTC())
	if err != nil {
		return "", err
	}
	ask := actionOf(r)
	bulk, err := c.ops.StartBulk(r.Context(), wire.BulkRequest{CallFilter: filter, Note: ask.Note, AllowDuplicate: ask.AllowDuplicate})
	return "/bulk-retries/" + bulk.ID.String(), err
}

func (c *Console) bulk(r *http.Request) (view, error) {
	id, err := pathID(r)
	if err != nil {
		return view{}, err
	}
	bulk, err := c.ops.Bulk(r.Context(), id)
	if err != nil {
		return view{}, err
	}
	return view{"bulk", "Bulk retry", bulk}, nil
}

func (c *Console) stopBulk(r *http.Request) (string, error) {
	id, err := pathID(r)
	if err == nil {
		_, err = c.ops.StopBulk(r.Context(), id, r.PostFormValue("note"))
	}
	return "/bulk-retries/" + id.String() + "?done=stop", err
}
