package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/a2a"
	"github.com/agentpay/agentpay/app/api"
	"github.com/agentpay/agentpay/app/checkchat"
	"github.com/agentpay/agentpay/app/credits"
	"github.com/agentpay/agentpay/app/discovery"
	"github.com/agentpay/agentpay/app/keyless"
	"github.com/agentpay/agentpay/app/mcp"
	"github.com/agentpay/agentpay/app/openai"
	"github.com/agentpay/agentpay/app/rest"
	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/dashboard"
	"github.com/agentpay/agentpay/x402/riskcheck"
)

// openDoors returns all that the server answers but its health checks.
func (s *Server) openDoors(ctx context.Context) http.Handler {
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range s.plan.proxies {
		trust = append(trust, echo.TrustIPRange(proxy))
	}
	routes := echo.New()
	routes.IPExtractor = echo.ExtractIPFromXFFHeader(trust...)
	limits := s.options.Settings.Limits
	site := api.Site{
		Accounts: s.Accounts, Invocations: s.Invocations, Catalog: s.plan.catalog, Refusals: s.keepRefusals(ctx), Log: s.log,
		PublicURL: s.URL, Version: Version(), X402V2: s.Payments.SpeaksV2(),
		BodyBytes: limits.BodyBytes, LargeBodyBytes: limits.ChatBodyBytes, JSONDepth: limits.JSONDepth,
	}
	routes.Use(site.KeepRefusals, s.observe)
	box := &toolbox.Box{
		Site: site, Payments: s.Payments, Personal: s.plan.threats.personal, Keyless: s.plan.keyless,
		Counter: &keyless.Counter{DB: s.DB, Keyring: s.keyring(), FreePerDay: limits.FreeCallsPerDay},
	}
	s.repeat(ctx, time.Hour, func(ctx context.Context) error { return errors.Join(box.Counter.Prune(ctx), a2a.Prune(ctx, s.DB)) })

	agents := api.Config{Site: site, Deposits: s.Deposits, Visitors: box.Counter, Commissions: s.Commissions, Media: s.Media, SigningKeys: s.SigningKeys}
	if s.plan.sellsCredits {
		agents.Credits = &credits.Service{Accounts: s.Accounts, Deposits: s.Deposits, Payments: s.Payments, Resource: s.URL + riskcheck.CreditsPath}
	}
	api.Mount(routes, agents)
	mcp.Mount(routes, box)
	a2a.Mount(routes, box, s.DB)
	rest.Mount(routes, rest.Config{
		Box: box, Watchlists: s.Watchlists, Assessor: s.plan.threats.assessor, SigningKeys: s.SigningKeys,
		SellsCredits: s.plan.sellsCredits, IOCContext: s.plan.threats.iocContextRoute, Ready: s.ready,
	})
	openai.Mount(routes, openai.Config{Site: site, Worker: s.worker, Media: s.Media})
	discovery.Mount(routes, box)
	s.Routes = routes.Routes()

	s.announceURL(ctx)
	network, _ := s.Network()
	pages := dashboard.New(dashboard.Config{
		DB: s.DB, Accounts: s.Accounts, Identity: s.Identity, Invocations: s.Invocations, Overrides: s.Overrides, Inbox: s.Inbox, Indicators: s.Indicators, Webhooks: s.Webhooks,
		Commissions: s.Commissions, Catalog: s.plan.catalog, Capacity: s.plan.providers.capacity, PublicURL: s.URL, Network: network.Name,
		JSONDepth: limits.JSONDepth, ClientIP: routes.IPExtractor, Refusals: site.Refusals, Log: s.log,
		Chat: checkchat.New(s.plan.assistant, s.plan.catalog, s.Invocations, s.log),
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case dashboard.Serves(r.URL.Path):
			pages.ServeHTTP(w, r)
		case s.paused.Load():
			api.Unavailable(w, errPaused.Error())
		default:
			routes.ServeHTTP(w, r)
		}
	})
}
