package auth

import (
	"net/http"
	"net/url"
	"strings"
)

// contentPolicy admits no inline script or style, and nothing from another origin.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; font-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Protect refuses changes that another site made a browser ask for, and sets
// the headers that keep recorded text from acting as a page.
func Protect(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// Next returns raw if it is a path on this site, and "/" otherwise.
func Next(raw string) string {
	// Browsers read a backslash as a slash; url.Parse refuses the control characters that they drop.
	// It lets them pass in a fragment, which http.Redirect cleans as if it were part of the path.
	if _, err := url.Parse(raw); err != nil || !strings.HasPrefix(raw, "/") ||
		strings.HasPrefix(raw, "//") || strings.ContainsAny(raw, `\#`) {
		return "/"
	}
	return raw
}

// failure names why a sign-in failed. The login page gets the name and never
// the text, so a link cannot make the page say something else.
type failure string

const (
	failedProvider failure = "provider"
	failedExpired  failure = "expired"
	failedDenied   failure = "denied"
	failedNoRole   failure = "no_role"
	failedStorage  failure = "storage"
	failedEnded    failure = "ended"
	failedUnsent   failure = "unsent"

	failedNoGroups      failure = "no_groups"
	failedGroupsLeftOut failure = "groups_left_out"
)

var failureText = map[failure]string{
	failedProvider: "The identity provider could not be reached, or its answer was not valid. The collector's log says more.",
	failedExpired:  "That sign-in took too long, or was begun in another browser. Please try again.",
	failedDenied:   "The identity provider refused the sign-in.",
	failedNoRole:   "You are in no group that has a role here. Ask an administrator to add you.",
	failedStorage:  "ClickHouse is not answering, so your session cannot be checked. Sign in again to go on.",
	failedEnded:    "Your session has ended. Sign in again to go on.",
	failedUnsent:   "Nothing was done, because your session had ended. Sign in, and send the form again.",

	failedNoGroups: "The identity provider named no groups for you. Ask an administrator to add you to one, or to check that the provider sends them.",
	failedGroupsLeftOut: "The identity provider left out your groups, because you are in too many. " +
		"Ask an administrator to have it send only the groups assigned to this application.",
}

// SignInError is the message for the "error" parameter of /login; "" if it names nothing.
func SignInError(code string) string { return failureText[failure(code)] }
