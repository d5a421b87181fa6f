package web

import (
	"net/http"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
)

// role is the user's over what the page shows. On a page of many owners' things it is the highest, and ops sorts them out.
func (f frame) role() model.Role {
	switch page := f.Data.(type) {
	case apiPage:
		return f.User.RoleOver(page.API.Owner)
	case callPage:
		return f.User.RoleOver(page.Owner)
	case *fixPage:
		return f.User.RoleOver(page.Owner)
	case wire.Restore:
		return f.User.Role
	}
	return f.User.Highest()
}

// CanErase reports whether the user may erase anything.
func (f frame) CanErase() bool { return f.User.Highest().Allows(model.Admin) }

// Operates reports whether the user may act on an owner's APIs.
func (f frame) Operates(owner string) bool { return f.User.RoleOver(owner).Allows(model.Operator) }

// whose is the overview's choice between the user's own APIs and all.
type whose struct {
	Owners        []string // none: there is no choice
	Mine          bool
	MineAt, AllAt string
}

// narrow leaves in an overview only the user's own APIs, unless the URL asks for all.
func narrow(r *http.Request, p period, all *ops.Overview) whose {
	w := whose{Owners: auth.From(r.Context()).Teams.Owners(model.Viewer)}
	w.Mine = len(w.Owners) > 0 && !p.AllAPIs
	w.MineAt, w.AllAt = p.Link("/"), p.Link("/", "apis", "all")
	if w.Mine {
		all.Keep(func(api wire.API) bool { return slices.Contains(w.Owners, api.Owner) })
	}
	return w
}
