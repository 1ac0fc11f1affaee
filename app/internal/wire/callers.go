package wire

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/refusal"
)

// rowsPerRead of a list cost about as much as one plain read.
const rowsPerRead = 5

// Identified is for handlers that check the key under the account's lock anyway, and saves them a query.
// A request that fails before that check is authenticated afterwards, so that a bad key is always what it hears of.
func (s Site) Identified(
	secretOf func(echo.Context) string, next func(echo.Context, account.Caller) error,
) echo.HandlerFunc {
	return func(c echo.Context) error {
		caller, err := s.Accounts.Identify(c.Request().Context(), secretOf(c))
		if err != nil {
			return err
		}
		err = next(c, caller)
		// Shedding a flood must cost no query.
		if !callersFault(err) || refusal.Is(err, refusal.RateLimited) {
			return err
		}
		// The error of a call that was made says what became of it, whatever has become of its key since.
		if c.Response().Header().Get("X-Invocation-Id") != "" {
			return err
		}
		if _, keyErr := s.Accounts.Authenticate(c.Request().Context(), secretOf(c)); callersFault(keyErr) {
			return keyErr
		}
		return err
	}
}

func callersFault(err error) bool {
	refused := refusal.From(err)
	return refused != nil && StatusOf(refused.Code) < http.StatusInternalServerError
}

// Reading authenticates a request that changes nothing, within its key's bounds on reads. A refusal costs no query.
// Rows is how many it may list.
func (s Site) Reading(
	secretOf func(echo.Context) string, rows int, next func(echo.Context, account.Key) error,
) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := c.Request().Context()
		caller, err := s.Accounts.Identify(ctx, secretOf(c))
		if err != nil {
			return err
		}
		done, err := s.Accounts.BeginRead(ctx, caller, 1+rows/rowsPerRead)
		if err != nil {
			return err
		}
		defer done()
		// A caller that is slow to take its reply must not keep its account's turn.
		c.Response().Before(done)
		key, err := s.Accounts.Authenticate(ctx, secretOf(c))
		if err != nil {
			return err
		}
		return next(c, key)
	}
}
