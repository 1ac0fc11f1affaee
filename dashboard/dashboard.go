// Package dashboard is the door for people: pages under /dashboard, and the same reads and actions as JSON under
// /manage/v1. One table of routes serves both, so neither can do what the other would refuse. It holds no rule about money.
package dashboard

import (
	"cmp"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/checkchat"
	"github.com/agentpay/agentpay/app/commission"
	"github.com/agentpay/agentpay/app/feeds"
	"github.com/agentpay/agentpay/app/identity"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/journal"
	"github.com/agentpay/agentpay/app/override"
	"github.com/agentpay/agentpay/app/refusals"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/app/review"
	"github.com/agentpay/agentpay/app/webhook"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/web"
)

const (
	pagesPrefix, apiPrefix = "/dashboard", "/manage/v1"
	contentPolicy          = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; media-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// longJobsMax bounds the exports and audits in progress, each of which holds a connection.
	longJobsMax = 2
)

var aliases = []string{"/", "/agentpay", "/agent-pay", pagesPrefix + "/"}

// Config is what the door leads to.
type Config struct {
	DB          *database.DB
	Webhooks    *webhook.Service
	Accounts    *account.Service
	Identity    *identity.Service
	Invocations *invocation.Service
	Commissions *commission.Service
	Overrides   *override.Service
	Refusals    *refusals.Log
	Inbox       review.Inbox
	Indicators  feeds.Indicators
	Chat        *checkchat.Service
	Catalog     *capabilities.Catalog
	// Capacity is each provider's most calls at once.
	Capacity  map[string]int
	PublicURL string
	// Network is where USDC is taken, or empty.
	Network   string
	JSONDepth int
	ClientIP  echo.IPExtractor
	Log       *slog.Logger
}

type door struct {
	Config
	reports  report.Reports
	journal  journal.Journal
	origins  *http.CrossOriginProtection
	longJobs chan struct{}
}

// Serves reports whether a path is the dashboard's.
func Serves(path string) bool {
	return path == pagesPrefix || strings.HasPrefix(path, pagesPrefix+"/") || strings.HasPrefix(path, apiPrefix) || slices.Contains(aliases, path)
}

// LinkURL is the address of a one-time link.
func LinkURL(publicURL string, link identity.Link) string {
	return publicURL + pagesPrefix + "/link/" + link.Secret
}

// New returns the handler of every path that Serves names.
func New(config Config) http.Handler {
	d := &door{config, report.Reports{DB: config.DB}, journal.Journal{DB: config.DB}, http.NewCrossOriginProtection(), make(chan struct{}, longJobsMax)}
	// Behind a proxy that rewrites Host, an older browser's Origin is known only by this. An address with a path is no origin.
	_ = d.origins.AddTrustedOrigin(config.PublicURL)

	server := echo.New()
	server.IPExtractor = config.ClientIP
	server.HTTPErrorHandler = func(err error, c echo.Context) {
		r := d.newRequest(c)
		_ = r.authenticate() // It only chooses the layout.
		r.fail(err)
	}
	server.Use(everyReply)
	for _, alias := range aliases {
		server.GET(alias, func(c echo.Context) error { return c.Redirect(http.StatusFound, pagesPrefix) })
	}
	server.GET(pagesPrefix+"/static/:version/:name", func(c echo.Context) error {
		c.Response().Header().Set(echo.HeaderCacheControl, "public, max-age=31536000, immutable")
		return echo.StaticFileHandler(c.Param("name"), web.Static)(c)
	})
	for _, each := range routes() {
		handle := func(c echo.Context) error { d.newRequest(c).serve(each); return nil }
		server.Add(each.method(), pagesPrefix+each.path, handle)
		if each.act != nil && !slices.ContainsFunc(routes(), func(other route) bool { return other.path == each.path && other.read != nil }) {
			// After a refusal the action's address is in the browser's bar, and may be opened again.
			server.GET(pagesPrefix+each.path, func(c echo.Context) error { return c.Redirect(http.StatusFound, d.newRequest(c).fill(each.from)) })
		}
		if !each.browserOnly {
			server.Add(each.method(), apiPrefix+cmp.Or(each.path, "/me"), handle)
		}
	}
	return server
}

func everyReply(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set(echo.HeaderXRequestID, ids.New("req"))
		header.Set(echo.HeaderCacheControl, "no-store")
		header.Set(echo.HeaderContentSecurityPolicy, contentPolicy)
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderReferrerPolicy, "same-origin")
		return next(c)
	}
}
