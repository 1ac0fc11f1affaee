package dashboard

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/identity"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/webhook"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
)

const sessionCookie = "agentpay_session"

// request is one visit, and what has been established about it.
type request struct {
	*door
	c   echo.Context
	ctx context.Context
	api bool

	// secret is the cookie's or the token's, and user is nil unless it is live.
	secret string
	user   *identity.Actor
	seats  []identity.Seat
	form   url.Values
	// from is the path of an action's page.
	from string

	// These are what the path names, or for the Playground's key the form.
	// Each is known to be the account's, and the account to be open to the user.
	account identity.Seat
	wallet  ledger.Wallet
	key     account.Key
	call    invocation.Record
	webhook webhook.Webhook
}

func (d *door) newRequest(c echo.Context) *request {
	return &request{door: d, c: c, ctx: c.Request().Context(), api: strings.HasPrefix(c.Request().URL.Path, apiPrefix)}
}

func (r *request) serve(to route) {
	if r.serveReply() {
		return
	}
	r.from = to.from
	switch err := r.admit(to); {
	case err != nil:
		r.fail(err)
	case to.act != nil:
		r.perform(to)
	default:
		r.show(to, nil)
	}
}

// admit reads who is asking and what the path names as they stand now, and checks that the route is open to them.
func (r *request) admit(to route) error {
	if err := r.authenticate(); err != nil {
		return err
	}
	return r.authorize(to)
}

// authenticate never takes a cookie for the API, so no other site's page can use that.
func (r *request) authenticate() (err error) {
	kind := identity.Browser
	if r.api {
		scheme, token, _ := strings.Cut(r.c.Request().Header.Get(echo.HeaderAuthorization), " ")
		if kind = identity.Token; strings.EqualFold(scheme, "Bearer") {
			r.secret = strings.TrimSpace(token)
		}
	} else {
		r.secret = r.cookie()
	}
	if r.secret == "" {
		return nil
	}
	if r.user, err = r.Identity.Authenticate(r.ctx, kind, r.secret); r.user != nil {
		r.seats, err = r.Identity.Seats(r.ctx, r.user.ID)
	}
	return err
}

// cookie is the secret of the browser's session, if it sent one.
func (r *request) cookie() string {
	cookie, err := r.c.Cookie(sessionCookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (r *request) authorize(to route) error {
	if err := checkText(slices.Concat(r.c.ParamValues(), slices.Concat(slices.Collect(maps.Values(r.c.QueryParams()))...))...); err != nil {
		return err
	}
	switch {
	case to.access == anyone:
		return nil
	case r.user == nil:
		return refusal.New(refusal.NotSignedIn, "send a management token as Authorization: Bearer agm_... An agent key is not one")
	case to.access == operator && !r.user.Operator:
		return refusal.New(refusal.Forbidden, "only an operator of this gateway can do this")
	case r.c.Param("account") == "":
		return nil
	}
	if err := r.openAccount(r.c.Param("account")); err != nil {
		return err
	}
	if to.access != operator && !r.account.Role.Covers(account.Role(to.access)) {
		return refusal.New(refusal.Forbidden, "this needs the role of %s, and yours here is %s: ask an owner of the account", to.access, r.account.Role)
	}
	return r.openParts()
}

// openAccount lets an operator view any account. To anyone else, one that is not theirs does not exist.
func (r *request) openAccount(id string) (err error) {
	if seat := r.seat(id); seat != nil {
		r.account = *seat
		return nil
	}
	if !r.user.Operator {
		return notFound()
	}
	r.account.Role = account.RoleViewer
	r.account.Account, err = r.Accounts.Get(r.ctx, id)
	return err
}

func (r *request) openParts() (err error) {
	accountID := r.account.ID
	switch {
	case r.c.Param("wallet") != "":
		r.wallet, err = r.Accounts.Wallet(r.ctx, r.c.Param("wallet"))
		accountID = r.wallet.AccountID
	case r.c.Param("key") != "":
		r.key, err = r.Accounts.Key(r.ctx, r.c.Param("key"))
		accountID = r.key.AccountID
	case r.c.Param("webhook") != "":
		r.webhook, err = r.Webhooks.Get(r.ctx, r.account.ID, r.c.Param("webhook"))
	case r.c.Param("call") != "":
		r.call, err = r.Invocations.Record(r.ctx, r.c.Param("call"))
		accountID = r.call.AccountID
	}
	if refusal.Is(err, refusal.NotFound) || err == nil && accountID != r.account.ID {
		return notFound()
	}
	return err
}

func notFound() error {
	return refusal.New(refusal.NotFound, "there is nothing here, or it belongs to an account that you are not in")
}

// csrf is known only to pages that were served to this session.
func (r *request) csrf() string { return digest("csrf", r.secret) }

// checkOrigin has the browser's word for where a form came from, and for a session also its token.
func (r *request) checkOrigin(to route) error {
	forged := to.access != anyone && subtle.ConstantTimeCompare([]byte(r.form.Get("csrf")), []byte(r.csrf())) != 1
	if !r.api && (forged || r.origins.Check(r.c.Request()) != nil) {
		return refusal.New(refusal.Forbidden, "this form is from another site or an earlier sign-in: check it, and send it again from this page")
	}
	return nil
}

func (r *request) setSession(session identity.Session) {
	cookie := &http.Cookie{
		Name: sessionCookie, Value: session.Secret, Path: pagesPrefix, MaxAge: int(session.ExpiresAt.Sub(session.CreatedAt).Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(r.PublicURL, "https:"),
	}
	if session.Secret == "" {
		cookie.MaxAge = -1
	}
	r.c.SetCookie(cookie)
}

// at is the address of a page of the account.
func (r *request) at(path string) string { return pagesPrefix + "/accounts/" + r.account.ID + path }

func (r *request) id() string { return r.c.Response().Header().Get(echo.HeaderXRequestID) }

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
