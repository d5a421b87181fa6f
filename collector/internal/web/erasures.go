package web

import (
	"net/http"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (c *Console) mountErasures(mux *http.ServeMux) {
	mux.Handle("GET /erasures", c.page("erase", c.erasures))
	mux.HandleFunc("POST /erasures", c.startErasure)
	mux.Handle("GET /erasures/{id}", c.page("erase", c.erasure))
}

// erasuresPage holds the value only in answer to a POST, so that it is never in a URL.
type erasuresPage struct {
	listing[wire.Erasure]
	Typed   wire.ErasureRequest
	Preview *wire.Erasure
}

func (c *Console) erasures(r *http.Request) (view, error) {
	list, paging := listingOf[wire.Erasure](r)
	found, err := c.ops.Erasures(r.Context(), paging)
	if err != nil {
		return view{}, err
	}
	list.fill(r, found)
	return view{"erasures", "Erase", erasuresPage{listing: list}}, nil
}

// startErasure answers a dry run or a refusal with the form again, as it was filled in.
func (c *Console) startErasure(w http.ResponseWriter, r *http.Request) {
	err := parseForm(r)
	page := erasuresPage{Typed: wire.ErasureRequest{
		Value: r.PostFormValue("value"), Note: r.PostFormValue("note"),
		DryRun: r.PostFormValue("confirm") != "true", AllowMany: r.PostFormValue("allow_many") == "true",
	}}
	var erasure wire.Erasure
	if err == nil {
		erasure, err = c.ops.StartErasure(r.Context(), page.Typed)
	}
	switch {
	case err != nil:
	case page.Typed.DryRun:
		page.Preview = &erasure
	default:
		http.Redirect(w, r, "/erasures/"+erasure.ID.String(), http.StatusSeeOther)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	c.render(w, c.frame(r, "erase", view{"erasures", "Erase", page}, err))
}

func (c *Console) erasure(r *http.Request) (view, error) {
	id, err := pathID(r)
	if err != nil {
		return view{}, err
	}
	erasure, err := c.ops.Erasure(r.Context(), id)
	if err != nil {
		return view{}, err
	}
	return view{"erasure", "Erasure", erasure}, nil
}
