// Package toolbox offers the catalogue as named tools, to callers with a key and without. MCP, A2A and the checks' own
// routes are translations of it, and it of the invocation path: it holds no price, and no limit but the keyless ones.
package toolbox

import (
	"regexp"
	"strings"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/keyless"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/threat"
)

// scanners list paid resources by their challenges, and so must not be let in for free.
var scanners = regexp.MustCompile(`(?i)x402|bazaar|scanner|crawl|spider|probe|bot([/;)-]|$)|\bbot\b`)

// Box is safe for concurrent use.
type Box struct {
	wire.Site
	Payments *payment.Service
	// Personal are the checks that only this package's doors have.
	Personal *capabilities.Catalog
	Counter  *keyless.Counter
	// Keyless lets callers in without a key.
	Keyless bool
}

// Visitor is who has made a request, and what its headers say.
type Visitor struct {
	// Key is nil if none was sent.
	Key                                       *account.Key
	RequestID, Route, IdempotencyKey, Payment string
	SkipsFreeTier                             bool

	address, abuseKey, secret string
	byX402                    bool
}

// Greet reads a request's headers, and gives it the UUID that these doors name requests by.
func (b *Box) Greet(c echo.Context) (visitor Visitor, err error) {
	header := c.Request().Header
	visitor = Visitor{
		RequestID: uuid.NewString(), Route: c.Path(), address: c.RealIP(), abuseKey: header.Get(threat.AbuseKeyHeader),
		SkipsFreeTier: strings.TrimSpace(header.Get("X-Free-Tier")) == "0" || scanners.MatchString(c.Request().UserAgent()),
	}
	c.Response().Header().Set(echo.HeaderXRequestID, visitor.RequestID)
	if secret := wire.Secret(c); secret != "" {
		key, err := b.Accounts.Authenticate(c.Request().Context(), secret)
		if err != nil {
			return visitor, err
		}
		visitor.Key, visitor.secret = &key, secret
	}
	if visitor.IdempotencyKey, err = wire.Single(header, wire.IdempotencyHeader); err == nil {
		visitor.Payment, visitor.byX402, err = wire.PaymentIn(header)
	}
	return visitor, err
}

// readBody lets only the holder of a key send a large one.
func (b *Box) readBody(c echo.Context, visitor Visitor) ([]byte, error) {
	if visitor.Key == nil {
		return b.ReadBody(c)
	}
	return b.ReadLargeBody(c)
}
