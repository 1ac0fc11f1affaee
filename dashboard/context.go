package dashboard

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/identity"
)

// The account that was last open is kept in a cookie, so that pages which belong to no account stay in it, and a link
// into another is announced. It grants nothing: a value that is not one of the user's seats is ignored.
const (
	accountCookie     = "agentpay_account"
	accountCookieLife = 365 * 24 * time.Hour
)

func (r *request) seat(accountID string) *identity.Seat {
	at := slices.IndexFunc(r.seats, func(seat identity.Seat) bool { return seat.ID == accountID })
	if at < 0 {
		return nil
	}
	return &r.seats[at]
}

// lastSeat is the account that was last open in this browser, or nil.
func (r *request) lastSeat() *identity.Seat {
	cookie, err := r.c.Cookie(accountCookie)
	if err != nil {
		return nil
	}
	return r.seat(cookie.Value)
}

// currentSeat is lastSeat, or else the user's first account. It is empty for a user who has none.
func (r *request) currentSeat() identity.Seat {
	if last := r.lastSeat(); last != nil {
		return *last
	}
	if len(r.seats) > 0 {
		return r.seats[0]
	}
	return identity.Seat{}
}

// enterAccount remembers the account of this page if it is one of the user's, and returns the one that they have
// just left for it, if any.
func (r *request) enterAccount() (left *identity.Seat) {
	left = r.lastSeat()
	if r.seat(r.account.ID) == nil || left != nil && left.ID == r.account.ID {
		return nil
	}
	r.c.SetCookie(&http.Cookie{
		Name: accountCookie, Value: r.account.ID, Path: pagesPrefix, MaxAge: int(accountCookieLife.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(r.PublicURL, "https:"),
	})
	return left
}
