package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

func identityOf(t model.Token) wire.Identity {
	role, teams := t.Roles()
	return wire.Identity{Name: t.Name, Role: role, Teams: teams}
}

// ownerGroup gives a group's members a role over one owner's APIs.
type ownerGroup struct {
	group, owner string
	role         model.Role
}

// parseOwnerGroups splits at the last =, since a group from a directory may have others.
func parseOwnerGroups(entries []string) (groups []ownerGroup, _ error) {
	for _, entry := range entries {
		at := strings.LastIndexByte(entry, '=')
		role, owner, _ := strings.Cut(entry[at+1:], ":")
		g := ownerGroup{group: strings.TrimSpace(entry[:max(at, 0)]), owner: strings.TrimSpace(owner), role: model.Role(strings.ToLower(strings.TrimSpace(role)))}
		if g.group == "" || g.owner == "" || !g.role.Allows(model.Viewer) {
			return nil, fmt.Errorf("--oidc-owner-groups: %q is not GROUP=ROLE:OWNER, such as payments-devs=operator:payments", entry)
		}
		groups = append(groups, g)
	}
	return groups, nil
}

// teams is the highest role over each owner that any of the groups has.
func (c *oidcClient) teams(groups []string) (teams model.Teams) {
	for _, g := range c.ownerGroups {
		if g.group == "*" || slices.Contains(groups, g.group) {
			teams = teams.With(g.owner, g.role)
		}
	}
	return teams
}
