// Package wire is what the HTTP doors share: request ids, keys, bodies, payments' headers and the statuses of refusals.
package wire

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/refusals"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/ids"
)

// Headers that more than one door reads.
const (
	IdempotencyHeader = "Idempotency-Key"
	KeyHeader         = "X-API-KEY"
	// toolKeyHeader is where clients of composed tools put their key.
	toolKeyHeader = "X-PG1-Tool-Key"
)

// Site is what every door knows of the gateway.
type Site struct {
	Accounts    *account.Service
	Invocations *invocation.Service
	Catalog     *capabilities.Catalog
	Refusals    *refusals.Log
	// PublicURL is where callers reach it. X402V2 adds that version's headers to replies.
	PublicURL, Version string
	X402V2             bool
	// LargeBodyBytes replaces BodyBytes for a capability that takes large inputs.
	BodyBytes, LargeBodyBytes, JSONDepth int
	Log                                  *slog.Logger
}

// EveryRequest names the request, and turns a panic into an error so that it is answered and logged.
func EveryRequest(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		header := c.Response().Header()
		header.Set(echo.HeaderXRequestID, ids.New("req"))
		header.Set(echo.HeaderCacheControl, "no-store")
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		return next(c)
	}
}

// RequestID is the request's own id, which a caller cannot choose.
func RequestID(c echo.Context) string { return c.Response().Header().Get(echo.HeaderXRequestID) }

// Bearer returns the secret in Authorization, if there is one.
func Bearer(c echo.Context) string {
	scheme, secret, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// Secret returns the key in any of its headers. One that was sent and is no key must be refused, not taken for none.
func Secret(c echo.Context) string {
	header := c.Request().Header
	return cmp.Or(strings.TrimSpace(cmp.Or(header.Get(KeyHeader), header.Get(toolKeyHeader))), Bearer(c), header.Get(echo.HeaderAuthorization))
}

// LinkToKeys says where the keys of a signed result are.
func (s Site) LinkToKeys(header http.Header) {
	header.Set("Link", "<"+s.PublicURL+signing.Path+`>; rel="jwks"`)
}

// Answer sends JSON. An upstream's result is passed on as it is, even if it repeats a name.
func Answer(c echo.Context, status int, body any) error {
	text, err := capabilities.Encode(body)
	if err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	return c.JSONBlob(status, append(text, '\n'))
}

// AnswerOK is Answer for the outcome of a call that may have failed.
func AnswerOK(c echo.Context, body any, err error) error {
	if err != nil {
		return err
	}
	return Answer(c, http.StatusOK, body)
}
