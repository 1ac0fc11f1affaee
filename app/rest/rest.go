// Package rest gives watchlists, the counterparty check and a few threat checks plain routes of their own,
// for scripts and for x402 clients that speak only HTTP.
package rest

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/app/watchlist"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/risk"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/x402/riskcheck"
)

// Route is a tool's own route, for discovery. Schema names its body in the OpenAPI document, and Example is one.
type Route struct{ Method, Path, Tool, Schema, Example string }

var (
	preflightRoute = Route{http.MethodPost, "/api/preflight", "preflight_check", "PreflightRequest", `{"action":"open","target":"https://example.com"}`}
	watchRoute     = Route{
		http.MethodPost, "/api/watchlists", "watchlist_create_v1", "WatchlistRequest",
		`{"webhook_url":"https://example.com/hook","items":[{"kind":"domain","target":"example.com"}]}`,
	}
	feedRoute      = Route{Method: http.MethodGet, Path: "/api/ioc", Tool: "get_threat_indicators"}
	riskRoute      = Route{http.MethodPost, riskcheck.Path, "risk_check_v1", "RiskRequest", riskExample}
	riskBatchRoute = Route{http.MethodPost, riskcheck.BatchPath, "risk_check_batch_v1", "RiskBatchRequest", `{"requests":[` + riskExample + `]}`}
	hostingRoute   = Route{http.MethodPost, "/api/hosting-advisor", "hosting_advisor", "HostingRequest", `{"workload_type":"web_api","latency_regions":["eu_central"]}`}
)

const riskExample = `{"wallet":"0x000000000000000000000000000000000000dEaD","chain":"base"}`

// RouteOf returns a tool's route, if it has one that is advertised. Any of them takes x402 for a tool with a price.
func RouteOf(tool string) (Route, bool) {
	for _, route := range []Route{preflightRoute, watchRoute, feedRoute, riskRoute, riskBatchRoute, hostingRoute} {
		if route.Tool == tool {
			return route, true
		}
	}
	return Route{}, false
}

// Config is what the routes lead to.
type Config struct {
	*toolbox.Box
	Watchlists  *watchlist.Service
	Assessor    *risk.Assessor
	SigningKeys *signing.Keys
	// SellsCredits says that /v1/credits is open.
	SellsCredits bool
	// IOCContext opens /api/ioc/context.
	IOCContext bool
	Ready      func(context.Context) error
}

type door struct{ Config }

// Mount adds the routes to a server.
func Mount(routes *echo.Echo, config Config) {
	d, reading := door{config}, []string{http.MethodGet, http.MethodHead}
	routes.POST(preflightRoute.Path, d.check(preflightRoute))
	routes.POST(hostingRoute.Path, d.check(hostingRoute))
	routes.POST(watchRoute.Path, d.createWatchlist)
	routes.GET(watchRoute.Path, d.held(d.showWatchlist))
	routes.DELETE(watchRoute.Path, d.held(d.deleteWatchlist))
	routes.POST(riskRoute.Path, d.riskCheck(risk.ID))
	routes.POST(riskBatchRoute.Path, d.riskCheck(risk.BatchID))
	routes.GET(riskcheck.DiscoveryPath, d.riskDiscovery)
	routes.GET(riskcheck.DIDPath, d.didDocument)
	routes.Match(reading, feedRoute.Path, d.feed)
	routes.Match(reading, "/api/ioc/context", d.iocContext)
	routes.Match(reading, "/api/health", d.health)
}

// shape makes a reply's body of a result.
type shape func(toolbox.Outcome) (any, error)

func (d door) check(route Route) echo.HandlerFunc {
	return func(c echo.Context) error { return d.post(c, toolbox.Call{Tool: route.Tool}, http.StatusOK, signed) }
}

func (d door) post(c echo.Context, call toolbox.Call, status int, body shape) error {
	call, err := d.read(c, call)
	if err != nil {
		return err
	}
	return d.answer(c, call, status, body)
}

// read takes the body for a tool's arguments.
func (d door) read(c echo.Context, call toolbox.Call) (_ toolbox.Call, err error) {
	if call.Visitor, err = d.Greet(c); err != nil {
		return call, err
	}
	if call.Arguments, err = d.ReadBody(c); err == nil && len(call.Arguments) > 0 {
		call.Arguments, err = strictjson.Normalize(call.Arguments, d.JSONDepth)
	}
	return call, err
}

func (d door) feed(c echo.Context) error {
	return d.query(c, feedRoute.Tool, map[string]any{}, func(outcome toolbox.Outcome) (any, error) {
		var result struct {
			Bundle json.RawMessage `json:"bundle"`
		}
		c.Response().Header().Del("Link") // A bundle has no place for a signature.
		err := json.Unmarshal(outcome.Result, &result)
		return result.Bundle, err
	})
}

func (d door) iocContext(c echo.Context) error {
	if !d.IOCContext {
		return wire.Answer(c, http.StatusNotFound, map[string]string{"error": "not available"})
	}
	return d.query(c, "get_ioc_context", map[string]any{"live": true}, signed)
}

func signed(outcome toolbox.Outcome) (any, error) {
	return json.RawMessage(threat.Attach(outcome.Result, outcome.Signature)), nil
}

// query adds the query string to a tool's arguments. A HEAD runs nothing, so that it is never counted or charged.
func (d door) query(c echo.Context, tool string, arguments map[string]any, body shape) error {
	visitor, err := d.Greet(c)
	if err != nil {
		return err
	}
	if c.Request().Method == http.MethodHead {
		return c.NoContent(http.StatusOK)
	}
	query, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return refusal.Invalid("query", "is malformed: percent-encode its values")
	}
	for name, values := range query {
		if arguments[name] = values[0]; len(values) > 1 {
			return refusal.Invalid("query", "has a name twice: send each once")
		}
		if number, err := strconv.Atoi(values[0]); err == nil && slices.Contains([]string{"limit", "min_score"}, name) {
			arguments[name] = number
		}
	}
	text, err := capabilities.Encode(arguments)
	if err == nil {
		text, err = strictjson.Normalize(text, d.JSONDepth)
	}
	if err != nil {
		return err
	}
	return d.answer(c, toolbox.Call{Visitor: visitor, Tool: tool, Arguments: text}, http.StatusOK, body)
}

func (d door) run(c echo.Context, call toolbox.Call) toolbox.Outcome {
	call.Resource, call.Wait = d.PublicURL+c.Path(), toolbox.WaitUsual
	outcome := d.Call(c.Request().Context(), call)
	maps.Copy(c.Response().Header(), outcome.Header)
	return outcome
}

func (d door) answer(c echo.Context, call toolbox.Call, status int, body shape) error {
	outcome := d.run(c, call)
	switch {
	case outcome.Challenge != nil:
		return wire.Answer(c, http.StatusPaymentRequired, outcome.Challenge)
	case outcome.Result != nil:
		result, err := body(outcome)
		if err != nil {
			return err
		}
		return wire.Answer(c, status, result)
	}
	return wire.Answer(c, statusOf(outcome), outcome.Trouble())
}

// statusOf is that of an outcome with no result.
func statusOf(outcome toolbox.Outcome) int {
	if outcome.Refusal == nil || outcome.Refusal.Code == refusal.SettlementUnknown {
		return http.StatusAccepted
	}
	return wire.StatusOf(outcome.Refusal.Code)
}

func (d door) health(c echo.Context) error {
	status, word := http.StatusOK, "ok"
	if d.Ready(c.Request().Context()) != nil {
		status, word = http.StatusServiceUnavailable, "unavailable"
	}
	return wire.Answer(c, status, map[string]string{"status": word, "service": "agentpay", "version": d.Version})
}
