// Package api is the /agent/v1 door. It translates HTTP and holds no rule about money.
package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/deposit"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/ids"
)

const (
	prefix            = "/agent/v1"
	idempotencyHeader = "Idempotency-Key"
)

// Config is what the door leads to, and its bounds.
type Config struct {
	Accounts    *account.Service
	Invocations *invocation.Service
	Deposits    *deposit.Service
	Media       *media.Store
	SigningKeys *signing.Keys
	Catalog     *capabilities.Catalog
	// PublicURL is where callers reach the gateway. X402V2 adds that version's headers to replies.
	PublicURL string
	X402V2    bool
	// LargeBodyBytes replaces BodyBytes for a capability that takes large inputs.
	BodyBytes, LargeBodyBytes, JSONDepth int
	Log                                  *slog.Logger
}

type door struct{ Config }

// Mount adds the routes to a server, and makes its errors those of the API.
func Mount(server *echo.Echo, config Config) {
	d := door{config}
	server.HTTPErrorHandler = d.answerError
	server.Use(everyRequest, allowBrowsers)

	server.GET(prefix+"/key", d.authenticated(d.key))
	server.GET(prefix+"/wallet", d.authenticated(d.wallet))
	server.GET(prefix+"/wallet/ledger", d.authenticated(d.ledger))
	server.POST(depositPath, d.authenticated(d.payDeposit))
	server.GET(depositPath+"/:id", d.authenticated(d.deposit))
	server.POST(depositPath+"/:id", d.authenticated(d.payDeposit))
	server.POST(depositPath+"/:id/confirm", d.authenticated(d.payDeposit))

	server.GET(prefix+"/catalog", d.authenticated(d.catalog))
	server.GET(prefix+"/catalog/endpoints/:id", d.authenticated(d.endpoint))
	server.POST(prefix+"/discover", d.authenticated(d.discover))
	server.POST(prefix+"/inspect", d.authenticated(d.inspect))
	server.GET(prefix+"/models", d.authenticated(d.models))

	server.POST(prefix+"/quote", d.identified(d.quote))
	server.POST(prefix+"/invocations", d.identified(d.invoke))
	server.GET(prefix+"/invocations", d.authenticated(d.invocations))
	server.GET(prefix+"/invocations/:id", d.authenticated(d.invocation))
	server.POST(prefix+"/invocations/:id/cancel", d.authenticated(d.cancel))

	server.GET(signing.Path, d.signingKeys)
	server.GET("/.well-known/jwks.json", d.signingKeys)
	server.Match([]string{http.MethodGet, http.MethodHead}, media.Path+":name", d.media)
}

// everyRequest names the request, and turns a panic into an error so that it is answered and logged.
func everyRequest(next echo.HandlerFunc) echo.HandlerFunc {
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

func requestID(c echo.Context) string { return c.Response().Header().Get(echo.HeaderXRequestID) }

func (d door) authenticated(next func(echo.Context, account.Key) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		key, err := d.Accounts.Authenticate(c.Request().Context(), bearer(c))
		if err != nil {
			return err
		}
		return next(c, key)
	}
}

// identified is for handlers that check the key under the account's lock anyway, and saves them a query.
// A request that fails before that check is authenticated afterwards, so that a bad key is always what it hears of.
func (d door) identified(next func(echo.Context, account.Caller) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		caller, err := d.Accounts.Identify(c.Request().Context(), bearer(c))
		if err != nil {
			return err
		}
		if err = next(c, caller); !callersFault(err) {
			return err
		}
		if _, keyErr := d.Accounts.Authenticate(c.Request().Context(), bearer(c)); callersFault(keyErr) {
			return keyErr
		}
		return err
	}
}

func bearer(c echo.Context) string {
	scheme, secret, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

func answer(c echo.Context, status int, body any) error {
	// An upstream's result is passed on as it is, even if it repeats a name.
	text, err := json.Marshal(body, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	return c.JSONBlob(status, append(text, '\n'))
}

func answerOK(c echo.Context, body any, err error) error {
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, body)
}
