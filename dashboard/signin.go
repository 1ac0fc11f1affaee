package dashboard

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/agentpay/agentpay/app/identity"
	"github.com/agentpay/agentpay/app/journal"
	"github.com/agentpay/agentpay/internal/refusal"
)

// next is where to go after signing in, and never leaves the dashboard.
func (r *request) next() string {
	next := cmp.Or(r.form.Get("next"), r.c.QueryParam("next"))
	if _, err := url.ParseRequestURI(next); err != nil || !strings.HasPrefix(next, pagesPrefix+"/") || strings.Contains(next, "..") {
		return pagesPrefix
	}
	return next
}

func (r *request) signInPage() (data, error) {
	open, err := r.Identity.SignUpIsOpen(r.ctx)
	return data{"next": r.next(), "sign_up": open}, err
}

func (r *request) enter(session identity.Session, err error) (outcome, error) {
	if err != nil {
		return outcome{}, err
	}
	if r.setSession(session); session.Kind == identity.SecondStep {
		return outcome{location: query(pagesPrefix+"/sign-in/code", "next", r.next())}, nil
	}
	return outcome{location: r.next()}, r.Identity.SignOut(r.ctx, r.secret)
}

func (r *request) signIn() (outcome, error) {
	return r.enter(r.Identity.SignIn(r.ctx, r.form.Get("email"), r.form.Get("password"), r.c.RealIP()))
}

func (r *request) codePage() (data, error) { return data{"next": r.next()}, nil }

func (r *request) finishSignIn() (outcome, error) {
	return r.enter(r.Identity.FinishSignIn(r.ctx, r.secret, r.form.Get("code")))
}

func (r *request) signUpPage() (data, error) {
	if open, err := r.Identity.SignUpIsOpen(r.ctx); !open {
		return nil, cmp.Or[error](err, refusal.New(refusal.NotFound, "this gateway takes new accounts by invitation: ask its operator"))
	}
	return nil, nil
}

func (r *request) signUp() (outcome, error) {
	session, err := r.Identity.SignUp(r.ctx, r.form.Get("email"), r.form.Get("password"), r.c.RealIP())
	if err != nil {
		return outcome{}, err
	}
	return r.logEntry("Signed up.", "", session)
}

// linkPage uses up only the demo's link. The others wait for their form, since mail scanners open links.
func (r *request) linkPage() (data, error) {
	offer, err := r.Identity.Offer(r.ctx, r.c.Param("secret"), r.user)
	if err != nil || offer.Purpose != identity.SignInLink {
		return data{"offer": offer}, err
	}
	done, err := r.redeem()
	return nil, cmp.Or[error](err, redirect(done.location))
}

func (r *request) redeem() (outcome, error) {
	offer, err := r.Identity.Offer(r.ctx, r.c.Param("secret"), r.user)
	if err != nil {
		return outcome{}, err
	}
	accepted := identity.Acceptance{Email: r.form.Get("email"), Password: r.form.Get("password"), SignedIn: r.user}
	entry, err := r.Identity.Redeem(r.ctx, r.c.Param("secret"), accepted)
	if err != nil {
		return outcome{}, err
	}
	done, err := r.logEntry("Used a link: "+words(string(offer.Purpose))+".", offer.AccountID, entry.Session)
	if entry.AccountID != "" {
		done.location = pagesPrefix + "/accounts/" + entry.AccountID
	}
	return done, err
}

// logEntry logs a way in afterwards, since until then nobody is known to have taken it.
func (r *request) logEntry(summary, accountID string, session identity.Session) (outcome, error) {
	if user, _ := r.Identity.Authenticate(r.ctx, identity.Browser, session.Secret); user != nil { // They are in, whatever becomes of the line.
		_ = r.journal.Note(r.ctx, journal.Change{Actor: user.Email, AccountID: accountID, Summary: summary})
	}
	return r.enter(session, nil)
}

func (r *request) signOut() (outcome, error) {
	r.setSession(identity.Session{})
	return outcome{location: pagesPrefix + "/sign-in"}, r.Identity.SignOut(r.ctx, r.secret)
}
