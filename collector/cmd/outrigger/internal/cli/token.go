package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

type tokenCommand struct {
	Create    tokenCreateCommand    `cmd:"" help:"Make a token, and print it once."`
	List      tokenListCommand      `cmd:"" default:"withargs" help:"List the tokens."`
	Revoke    tokenRevokeCommand    `cmd:"" help:"End a token."`
	Reinstate tokenReinstateCommand `cmd:"" help:"Accept again tokens that a restore has suspended."`
}

type tokenCreateCommand struct {
	remote
	Name      string   `arg:"" help:"Shown as the actor in the audit log."`
	Role      string   `placeholder:"ROLE" help:"viewer, operator, admin or agent. Default: agent with --workload, else viewer."`
	Workload  string   `placeholder:"NAME" help:"Make a token for the agents of this workload."`
	Owner     []string `sep:"none" placeholder:"NAME" help:"Confine the role to this owner's APIs. Repeatable."`
	ExpiresIn string   `placeholder:"DURATION" help:"Such as 90d. Default: never."`
	Note      string   `short:"m" placeholder:"TEXT" help:"Why; kept in the audit log."`
}

// Run prints nothing but the secret on standard output, for $(...).
func (c *tokenCreateCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	request := wire.TokenRequest{Name: c.Name, Role: model.Role(c.Role), Owners: c.Owner, Workload: c.Workload, ExpiresIn: c.ExpiresIn, Note: c.Note}
	token, err := apiclient.Post[wire.Token](ctx, client, "/tokens", request)
	if err != nil {
		return err
	}
	return c.show(token, func(w io.Writer) {
		fmt.Fprintf(os.Stderr, "Created %s, with the role %s. It is not shown again.\n", plain(token.Name), plain(string(token.Role)))
		fmt.Fprintln(w, plain(token.Secret))
	})
}

type tokenListCommand struct{ remote }

func (c *tokenListCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	list, err := apiclient.Get[wire.List[wire.Token]](ctx, client, "/tokens", nil)
	if err != nil {
		return err
	}
	return c.show(list, func(w io.Writer) { writeTokens(w, list.Items...) })
}

type tokenRevokeCommand struct {
	remote
	Name string `arg:"" help:"The token's name."`
	Note string `short:"m" placeholder:"TEXT" help:"Why; kept in the audit log."`
}

func (c *tokenRevokeCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	path := "/tokens/" + url.PathEscape(c.Name) + "?note=" + url.QueryEscape(c.Note)
	token, err := apiclient.Send[wire.Token](ctx, client, http.MethodDelete, path, nil)
	if err != nil {
		return err
	}
	return c.show(token, func(w io.Writer) { writeTokens(w, token) })
}

type tokenReinstateCommand struct {
	remote
	Names []string `arg:"" name:"name" help:"The tokens' names. Leave out any that was revoked after the backup."`
	Note  string   `short:"m" placeholder:"TEXT" help:"Why; kept in the audit log."`
}

func (c *tokenReinstateCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	var list wire.List[wire.Token]
	for _, name := range c.Names {
		token, err := apiclient.Post[wire.Token](ctx, client, "/tokens/"+url.PathEscape(name)+"/reinstate", wire.Action{Note: c.Note})
		if err != nil {
			return fmt.Errorf("%d of %d reinstated: %w", len(list.Items), len(c.Names), err)
		}
		list.Items = append(list.Items, token)
	}
	return c.show(list, func(w io.Writer) { writeTokens(w, list.Items...) })
}

func writeTokens(w io.Writer, tokens ...wire.Token) {
	t := newTable(w, "NAME", "ROLE", "WORKLOAD", "CREATED", "BY", "EXPIRES", "REVOKED", "OWNERS")
	for _, token := range tokens {
		revoked := optionalClock(token.RevokedAt)
		if token.Suspended {
			revoked = "suspended by a restore"
		}
		t.row(token.Name, token.Role, token.Workload, clock(token.CreatedAt), token.CreatedBy, optionalClock(token.ExpiresAt), revoked, strings.Join(token.Owners, ","))
	}
	t.flush()
}
