package model

import (
	"slices"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// ScopeOf is what belongs to the owners under a policy. With no owners, that is nothing.
func ScopeOf(p *policy.Policy, owners []string) *Scope {
	scope := &Scope{Owners: owners}
	for _, api := range p.APIs {
		if slices.Contains(owners, api.Owner) {
			scope.APIs = append(scope.APIs, api.Name)
		} else {
			scope.Foreign = append(scope.Foreign, api.Name)
		}
	}
	return scope
}
