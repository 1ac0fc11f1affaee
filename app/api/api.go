// Package api is the /agent/v1 door. It translates HTTP and holds no rule about money.
package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/commission"
	"github.com/agentpay/agentpay/app/credits"
	"github.com/agentpay/agentpay/app/deposit"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/keyless"
	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/x402/riskcheck"
)

const prefix = "/agent/v1"

// Site is what every door knows of the gateway.
type Site = wire.Site

// Config is what the door leads to, and its bounds.
type Config struct {
	Deposits *deposit.Service
	// Credits is nil unless the operator sells them, and Visitors counts who buys.
	Credits     *credits.Service
	Visitors    *keyless.Counter
	Commissions *commission.Service
	Media       *media.Store
	SigningKeys *signing.Keys
	Site
}

type door struct{ Config }

// Mount adds the routes to a server, and what all doors share. It comes before any other door.
func Mount(server *echo.Echo, config Config) {
	d := door{config}
	server.HTTPErrorHandler = d.AnswerError
	server.Use(wire.EveryRequest, wire.AllowBrowsers, d.TrackDelivery, d.BoundBodies())

	server.GET(prefix+"/key", d.authenticated(d.key))
	server.GET(prefix+"/wallet", d.authenticated(d.wallet))
	server.GET(prefix+"/wallet/ledger", d.wholeWallet(d.ledger))
	server.POST(depositPath, d.wholeWallet(d.payDeposit))
	server.GET(depositPath+"/:id", d.wholeWallet(d.deposit))
	server.POST(depositPath+"/:id", d.wholeWallet(d.payDeposit))
	server.POST(depositPath+"/:id/confirm", d.wholeWallet(d.payDeposit))
	server.POST(riskcheck.CreditsPath, d.credits)

	server.POST(prefix+"/keys", d.authenticated(d.mint))
	server.GET(prefix+"/keys", d.authenticated(d.children))
	server.GET(prefix+"/keys/:id", d.authenticated(d.child))
	server.DELETE(prefix+"/keys/:id", d.authenticated(d.revoke))
	server.POST(prefix+"/keys/:id/revoke", d.authenticated(d.revoke))

	server.GET(prefix+"/catalog", d.authenticated(d.catalog))
	server.GET(prefix+"/catalog/endpoints/:id", d.authenticated(d.endpoint))
	server.POST(prefix+"/discover", d.authenticated(d.discover), d.paced)
	server.POST(prefix+"/inspect", d.authenticated(d.inspect), d.paced)
	server.GET(prefix+"/tools", d.authenticated(d.builtTools))
	server.GET(prefix+"/models", d.authenticated(d.models))

	server.POST(prefix+"/quote", d.Identified(wire.Bearer, d.quote), d.paced)
	server.POST(prefix+"/invocations", d.Identified(wire.Bearer, d.invoke))
	server.GET(prefix+"/invocations", d.authenticated(d.invocations))
	server.GET(prefix+"/invocations/:id", d.authenticated(d.invocation))
	server.POST(prefix+"/invocations/:id/cancel", d.authenticated(d.cancel))

	server.GET(signing.Path, d.signingKeys)
	server.GET(riskcheck.KeysPath, d.signingKeys)
	server.Match([]string{http.MethodGet, http.MethodHead}, media.Path+":name", d.media)
}

// authenticated checks the key before a handler runs, and holds a GET to the key's bounds on reads.
func (d door) authenticated(next func(echo.Context, account.Key) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().Method == http.MethodGet {
			return d.Reading(wire.Bearer, storedRowsAsked(c), next)(c)
		}
		key, err := d.Accounts.Authenticate(c.Request().Context(), wire.Bearer(c))
		if err != nil {
			return err
		}
		return next(c, key)
	}
}

// paced counts a POST that changes nothing as a read.
func (d door) paced(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		caller, err := d.Accounts.Identify(c.Request().Context(), wire.Bearer(c))
		if err != nil {
			return err
		}
		if err := d.Accounts.PaceRead(c.Request().Context(), caller, 1); err != nil {
			return err
		}
		return next(c)
	}
}
