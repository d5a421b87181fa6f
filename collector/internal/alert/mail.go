package alert

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/outrigger-io/outrigger/shared/policy"
)

func sendMail(ctx context.Context, receiver policy.Alert, a Alert) error {
	msg := mail.NewMsg()
	if err := msg.From(receiver.From); err != nil {
		return fmt.Errorf("%w: from: %w", errRefused, err)
	}
	if err := msg.To(receiver.To...); err != nil {
		return fmt.Errorf("%w: to: %w", errRefused, err)
	}
	msg.Subject("[Outrigger] " + strings.Join(strings.Fields(a.Message), " "))
	msg.SetMessageIDWithValue(a.ID.String() + "@outrigger")
	msg.SetBodyString(mail.TypeTextPlain, fmt.Sprintf("%s\n\nAPI:   %s\nOwner: %s\nEvent: %s\nTime:  %s\n\n%s\n",
		a.Message, a.API, cmp.Or(a.Owner, "none"), a.Event, a.Time.UTC().Format(time.RFC3339), a.URL))

	server, err := mailClient(receiver.URL)
	if err != nil {
		return err
	}
	return server.DialAndSendWithContext(ctx, msg)
}

// mailClient reads smtp:// (STARTTLS where offered) or smtps:// (TLS from the start).
// A password never crosses the network in clear: with one, STARTTLS is required off loopback.
func mailClient(address string) (*mail.Client, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, withoutURL(err)
	}
	port, options := "25", []mail.Option{mail.WithTimeout(sendTimeout), mail.WithTLSPolicy(mail.TLSOpportunistic)}
	if u.Scheme == "smtps" {
		port, options = "465", append(options, mail.WithSSL())
	}
	number, err := strconv.Atoi(cmp.Or(u.Port(), port))
	if err != nil {
		return nil, fmt.Errorf("mail server's port: %w", err)
	}
	options = append(options, mail.WithPort(number))
	if password, ok := u.User.Password(); ok {
		options = append(options, mail.WithUsername(u.User.Username()), mail.WithPassword(password))
		switch u.Hostname() {
		case "localhost", "127.0.0.1", "::1":
			options = append(options, mail.WithSMTPAuth(mail.SMTPAuthPlain))
		default:
			options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithTLSPolicy(mail.TLSMandatory))
		}
	}
	return mail.NewClient(u.Hostname(), options...)
}
