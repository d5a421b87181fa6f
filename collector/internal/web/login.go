package web

import (
	"net/http"

	"github.com/outrigger-io/outrigger/collector/internal/auth"
)

type loginPage struct {
	Next  string
	OIDC  bool
	Error string // why single sign-on failed
}

func (c *Console) loginForm(w http.ResponseWriter, r *http.Request) { c.showLogin(w, r, nil) }

func (c *Console) showLogin(w http.ResponseWriter, r *http.Request, err error) {
	page := loginPage{Next: auth.Next(r.FormValue("next")), OIDC: c.auth.HasOIDC()}
	if code := r.URL.Query().Get("error"); code != "" {
		page.Error = auth.SignInError(code)
	}
	f := c.frame(r, "", view{"login", "Sign in", page}, err)
	f.Refresh = false
	c.render(w, f)
}

func (c *Console) login(w http.ResponseWriter, r *http.Request) {
	err := parseForm(r)
	if err == nil {
		err = c.auth.SignIn(w, r, r.PostFormValue("token"))
	}
	if err != nil {
		c.showLogin(w, r, err)
		return
	}
	http.Redirect(w, r, auth.Next(r.PostFormValue("next")), http.StatusSeeOther)
}

func (c *Console) logout(w http.ResponseWriter, r *http.Request) {
	if err := c.auth.SignOut(w, r); err != nil {
		c.showLogin(w, r, err)
		return
	}
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}
