package wire

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/refusals"
	"github.com/agentpay/agentpay/internal/refusal"
)

// answeredWith holds the refusal that a request was given. MCP refuses from a goroutine of its own.
type answeredWith = atomic.Pointer[refusal.Error]

type answeredWithKey struct{}

// KeepRefusals notes each request that a door refused. It goes outside the middleware that answers errors.
func (s Site) KeepRefusals(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		var answer answeredWith
		request := c.Request()
		c.SetRequest(request.WithContext(context.WithValue(request.Context(), answeredWithKey{}, &answer)))
		err := next(c)
		if refused := answer.Load(); refused != nil {
			secret := Secret(c)
			s.Refusals.Note(refusals.Entry{
				RequestID: RequestID(c), Route: routeOf(c), Code: string(refused.Code), Message: refused.Message,
				Secret: secret, KnownKey: refused.Code == refusal.KeyPaused || s.Accounts.Knows(secret),
			})
		}
		return err
	}
}

// routeOf is the route's pattern, since the path and even the method are the caller's own text.
func routeOf(c echo.Context) string {
	const methodLengthMax = 7
	method := c.Request().Method
	return strings.TrimSpace(method[:min(len(method), methodLengthMax)] + " " + c.Path())
}

// rememberRefusal tells KeepRefusals what the request in ctx is answered with.
func rememberRefusal(ctx context.Context, refused *refusal.Error) {
	if answer, watched := ctx.Value(answeredWithKey{}).(*answeredWith); watched {
		answer.Store(refused)
	}
}
