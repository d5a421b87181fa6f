package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

// listing is one page of a filtered list. Its filter lives in the URL alone.
type listing[T any] struct {
	Query         url.Values // as typed, less the cursor and what is empty
	Items         []T
	Newest, Older string // links; empty where there is no such page
}

func listingOf[T any](r *http.Request) (listing[T], wire.Page) {
	query := r.URL.Query()
	page := wire.Page{Limit: pageSize, Cursor: query.Get("cursor")}
	maps.DeleteFunc(query, func(name string, values []string) bool {
		return name == "cursor" || name == "done" || slices.Equal(values, []string{""})
	})
	l := listing[T]{Query: query}
	if page.Cursor != "" {
		l.Newest = r.URL.Path + "?" + query.Encode()
	}
	return l, page
}

func (l *listing[T]) fill(r *http.Request, found wire.List[T]) {
	l.Items = found.Items
	if found.Next != "" {
		query := maps.Clone(l.Query)
		query.Set("cursor", found.Next)
		l.Older = r.URL.Path + "?" + query.Encode()
	}
}

// checkNames refuses a mistyped filter, which would otherwise match everything.
func checkNames(query url.Values, names []string) error {
	for name := range query {
		if !slices.Contains(names, name) {
			return wire.Invalid("filter", "%.40q is not one of %v", name, names)
		}
	}
	return nil
}

type callsPage struct {
	listing[wire.Call]
	States  []string
	Reasons []call.Reason
	Bulk    string // the link to a bulk retry of this filter
}

// BulkCancel is the link to a bulk cancel of this filter.
func (p *callsPage) BulkCancel() string { return "/bulk-cancels/new?" + p.Query.Encode() }

func (c *Console) calls(r *http.Request) (view, error) {
	list, paging := listingOf[wire.Call](r)
	page := &callsPage{listing: list, Reasons: wire.Reasons(), Bulk: "/bulk-retries/new?" + list.Query.Encode()}
	filter, err := wire.ParseCallFilter(list.Query, time.Now().UTC())
	if err == nil {
		err = checkNames(list.Query, wire.FilterNames())
		for _, menu := range []string{"state", "reason", "exact", "label"} { // which must show their choice however it was spelled
			if page.Query.Del(menu); filter.Values().Has(menu) {
				page.Query.Set(menu, filter.Values().Get(menu))
			}
		}
	}
	for _, state := range call.States {
		page.States = append(page.States, string(state))
	}
	page.States = append(page.States, "failed,maxed_out,skipped")
	if typed := list.Query.Get("state"); typed != "" && !slices.Contains(page.States, typed) {
		page.States = append(page.States, typed)
	}
	v := view{"calls", "Calls", page}
	if err != nil {
		return v, err
	}
	found, err := c.ops.Calls(r.Context(), filter, paging)
	page.fill(r, found)
	return v, err
}

type callPage struct {
	wire.CallDetail
	Attempts          []attemptView
	Request, Response *message // the first request, and the latest response
	Curl              string
}

type attemptView struct {
	wire.Attempt
	Sent, Received *message
}

func pathID(r *http.Request) (uuid.UUID, error) {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return id, wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, "%.60q is not an id.", r.PathValue("id"))
	}
	return id, nil
}

func (c *Console) call(r *http.Request) (view, error) {
	id, err := c.ops.CompleteID(r.Context(), r.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	detail, err := c.ops.Call(r.Context(), id)
	if err != nil {
		return view{}, err
	}
	page := callPage{CallDetail: detail}
	for _, attempt := range detail.Attempts {
		shown := attemptView{Attempt: attempt, Sent: messageOf(attempt.Request, attempt.RequestBody, attempt.RequestBodyEncoding)}
		if attempt.Status != 0 {
			shown.Received = messageOf(attempt.Response, attempt.ResponseBody, attempt.ResponseBodyEncoding)
			page.Response = shown.Received
		}
		page.Attempts = append(page.Attempts, shown)
	}
	if len(page.Attempts) > 0 {
		page.Request = page.Attempts[0].Sent
		if detail.Method != http.MethodConnect {
			page.Curl = curl(detail.Method, detail.URL, detail.Attempts[0])
		}
	}
	return view{"call", detail.Method + " " + detail.API, page}, nil
}

func actionOf(r *http.Request) wire.Action {
	ticked := func(name string) bool { return r.PostFormValue(name) == "true" }
	return wire.Action{Note: r.PostFormValue("note"), AllowDuplicate: ticked("allow_duplicate"), AllowOverwrite: ticked("allow_overwrite")}
}

func (c *Console) retry(r *http.Request) (string, error) {
	id, err := pathID(r)
	if err == nil {
		_, err = c.ops.Retry(r.Context(), id, actionOf(r))
	}
	return "/calls/" + id.String() + "?done=retry", err
}

func (c *Console) cancel(r *http.Request) (string, error) {
	id, err := pathID(r)
	if err != nil {
		return "", err
	}
	acted, err := c.ops.Cancel(r.Context(), id, actionOf(r))
	if acted.Warning != "" {
		return "/calls/" + id.String() + "?done=too_late", err
	}
	return "/calls/" + id.String() + "?done=cancel", err
}
