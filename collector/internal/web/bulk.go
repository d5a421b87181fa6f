package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

func (c *Console) mountBulks(mux *http.ServeMux) {
	for _, kind := range []model.BulkKind{model.KindRetry, model.KindCancel} {
		path := wire.BulkPath(kind)
		mux.Handle("GET "+path, c.page("bulk", c.bulks))
		mux.Handle("GET "+path+"/new", c.page("bulk", func(r *http.Request) (view, error) { return c.previewBulk(r, kind) }))
		mux.Handle("POST "+path, c.action(func(r *http.Request) (string, error) { return c.startBulk(r, kind) }))
		mux.Handle("GET "+path+"/{id}", c.page("bulk", c.bulk))
		mux.Handle("POST "+path+"/{id}/stop", c.action(c.stopBulk))
	}
}

func (c *Console) bulks(r *http.Request) (view, error) {
	list, paging := listingOf[wire.Bulk](r)
	found, err := c.ops.Bulks(r.Context(), paging)
	if err != nil {
		return view{}, err
	}
	list.fill(r, found)
	return view{"bulks", "Bulk actions", list}, nil
}

// previewBulk's form carries only the preview's id, so what is started is what was counted.
func (c *Console) previewBulk(r *http.Request, kind model.BulkKind) (view, error) {
	filter, err := wholeFilter(r.URL.RawQuery)
	if err != nil {
		return view{}, err
	}
	preview, err := c.ops.StartBulk(r.Context(), wire.BulkRequest{Kind: kind, CallFilter: filter, DryRun: true})
	if err != nil {
		return view{}, err
	}
	return view{"preview", "Bulk " + string(kind), preview}, nil
}

// wholeFilter refuses a query of which any part would be ignored, since that would select more than was meant.
func wholeFilter(rawQuery string) (wire.CallFilter, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return wire.CallFilter{}, wire.Invalid("query", "%v", err)
	}
	for name, values := range query {
		if !slices.Contains(wire.FilterNames(), name) {
			return wire.CallFilter{}, wire.Invalid("filter", "%.40q is not one of %s", name, strings.Join(wire.FilterNames(), ", "))
		}
		if len(values) > 1 && name != "state" && name != "label" {
			return wire.CallFilter{}, wire.Invalid(name, "is given more than once")
		}
	}
	return wire.ParseCallFilter(query, time.Now().UTC())
}

func (c *Console) startBulk(r *http.Request, kind model.BulkKind) (string, error) {
	preview, err := uuid.Parse(r.PostFormValue("preview"))
	if err != nil {
		return "", wire.Invalid("preview", "the form names none, so nothing was done. Preview again.")
	}
	ask := actionOf(r)
	bulk, err := c.ops.StartBulk(r.Context(), wire.BulkRequest{Kind: kind, Preview: &preview, Note: ask.Note, AllowDuplicate: &ask.AllowDuplicate})
	return bulk.Path(), err
}

type bulkPage struct {
	wire.Bulk
	Calls listing[wire.BulkCall]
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
	list, paging := listingOf[wire.BulkCall](r)
	found, err := c.ops.BulkCalls(r.Context(), id, list.Query.Get("result"), paging)
	if err != nil {
		return view{}, err
	}
	list.fill(r, found)
	return view{"bulk", "Bulk " + string(bulk.Kind), bulkPage{bulk, list}}, nil
}

func (c *Console) stopBulk(r *http.Request) (string, error) {
	id, err := pathID(r)
	if err != nil {
		return "", err
	}
	bulk, err := c.ops.StopBulk(r.Context(), id, r.PostFormValue("note"))
	return bulk.Path() + "?done=stop", err
}

// listedPath is the search for the calls of a bulk action or a preview.
func listedPath(b wire.Bulk) string { return "/calls?bulk=" + b.ID.String() }

// previewPath begins a bulk action on the calls that a filter selects.
func previewPath(kind model.BulkKind, f wire.CallFilter) string {
	return wire.BulkPath(kind) + "/new?" + f.Values().Encode()
}
