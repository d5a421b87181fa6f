package model

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Teams holds, by owner, the role that someone has over that owner's APIs alone.
type Teams map[string]Role

// TeamsOf gives one role over each of the owners. With none, it is nil.
func TeamsOf(role Role, owners []string) (teams Teams) {
	for _, owner := range owners {
		teams = teams.With(owner, role)
	}
	return teams
}

// With adds a role over an owner, unless a higher one is there. Like append, it returns the result.
func (t Teams) With(owner string, role Role) Teams {
	if t == nil {
		t = Teams{}
	}
	if !t[owner].Allows(role) {
		t[owner] = role
	}
	return t
}

// Owners lists, in order, those over which the role is the needed one or higher.
func (t Teams) Owners(needed Role) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(owner string) bool { return !t[owner].Allows(needed) })
}

// Highest is the highest of these roles and one more.
func (t Teams) Highest(role Role) Role {
	for _, other := range t {
		if !role.Allows(other) {
			role = other
		}
	}
	return role
}

// JoinRoles is the stored form of a role over everything and roles over owners, such as "viewer?payments=operator".
// They share a column so that a collector which knows no owners reads an unknown role, and allows nothing.
func JoinRoles(everywhere Role, teams Teams) string {
	values := url.Values{}
	for owner, role := range teams {
		values.Set(owner, string(role))
	}
	return strings.TrimSuffix(string(everywhere)+"?"+values.Encode(), "?")
}

// SplitRoles reads what JoinRoles wrote.
func SplitRoles(stored string) (everywhere Role, teams Teams) {
	role, query, _ := strings.Cut(stored, "?")
	values, _ := url.ParseQuery(query) // what cannot be read is not granted
	for owner := range values {
		teams = teams.With(owner, Role(values.Get(owner)))
	}
	return Role(role), teams
}

// Scope is the part of an installation that belongs to some owners. A nil Scope is all of it.
type Scope struct {
	Owners  []string
	APIs    []string // that the policy now lists for them
	Foreign []string // that it lists for anyone else
}

// HasCall takes a call's owner when it was made, and its API now. Both must fit: by name alone, listing
// an API would open the history of whoever had that name, and by owner alone a team could send through an API that it has handed on.
func (s *Scope) HasCall(owner, api string) bool {
	return s == nil || slices.Contains(s.Owners, owner) && !slices.Contains(s.Foreign, api)
}

// HasAPI reports whether the API is now in the scope.
func (s *Scope) HasAPI(name string) bool { return s == nil || slices.Contains(s.APIs, name) }

// Covers reports whether something made for these owners is in the scope. One made for none is the whole installation's.
func (s *Scope) Covers(owners []string) bool {
	return s == nil || len(owners) > 0 && !slices.ContainsFunc(owners, func(owner string) bool { return !slices.Contains(s.Owners, owner) })
}

// Names returns the owners, for something made within the scope.
func (s *Scope) Names() []string {
	if s == nil {
		return nil
	}
	return s.Owners
}
