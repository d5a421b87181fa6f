package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

var (
	errGroupsLeftOut = errors.New("the provider left the groups out, as it does when there are too many")
	errNoGroups      = errors.New("neither the ID token nor UserInfo lists groups; check --oidc-scopes and --oidc-groups-claim")
)

// role is the highest that any of the groups has, or "".
func (o OIDCOptions) role(groups []string) model.Role {
	member := func(group string) bool { return group == "*" || slices.Contains(groups, group) }
	switch {
	case slices.ContainsFunc(o.AdminGroups, member):
		return model.Admin
	case slices.ContainsFunc(o.OperatorGroups, member):
		return model.Operator
	case slices.ContainsFunc(o.ViewerGroups, member):
		return model.Viewer
	}
	return ""
}

// groupsMatter is false if everyone has the highest role that any group has.
func (o OIDCOptions) groupsMatter() bool {
	return len(o.OwnerGroups) > 0 || o.role(nil) != o.role(slices.Concat(o.AdminGroups, o.OperatorGroups, o.ViewerGroups))
}

// groupsOf asks UserInfo for groups that the ID token lacks. It fails rather than
// give a lower role to someone whose groups are known to have been left out.
func (c *oidcClient) groupsOf(ctx context.Context, idToken claims, subject string, tokens *oauth2.Token) ([]string, error) {
	if groups := idToken.list(c.GroupsClaim); len(groups) > 0 || !c.groupsMatter() {
		return groups, nil
	}
	info, err := c.userInfo(ctx, subject, tokens)
	switch groups := info.list(c.GroupsClaim); {
	case len(groups) > 0:
		return groups, nil
	case idToken.leavesOut(c.GroupsClaim) || info.leavesOut(c.GroupsClaim):
		return nil, errGroupsLeftOut
	case idToken[c.GroupsClaim] != nil || info[c.GroupsClaim] != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("ask UserInfo for the groups that the ID token lacks: %w", err)
	case c.teams(nil).Highest(c.role(nil)) == "":
		return nil, errNoGroups
	}
	return nil, nil // some providers send no claim for someone in no group
}

func (c *oidcClient) userInfo(ctx context.Context, subject string, tokens *oauth2.Token) (all claims, _ error) {
	provider := c.provider.Load()
	if provider.UserInfoEndpoint() == "" {
		return nil, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, err
	}
	if info.Subject != subject {
		return nil, errors.New("it describes someone else")
	}
	err = info.Claims(&all)
	return all, err
}

// claims is untyped because providers differ in both the names and the types.
type claims map[string]any

// name always holds an @ or a colon, which a token's name cannot, so neither can pass for the other.
func (c claims) name(subject string) string {
	email, _ := c["email"].(string)
	if verified := c["email_verified"]; strings.Contains(email, "@") && verified != false && verified != "false" {
		return email
	}
	return "oidc:" + subject
}

func (c claims) list(name string) (values []string) {
	items, isList := c[name].([]any)
	if !isList {
		items = []any{c[name]}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			values = append(values, text)
		}
	}
	return values
}

// leavesOut reports a claim that is said to be kept elsewhere, as Entra ID does past 200 groups.
func (c claims) leavesOut(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[name] != nil || name == "groups" && (c["hasgroups"] == true || c["hasgroups"] == "true")
}
