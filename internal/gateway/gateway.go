// Package gateway is the one place where the parts are wired together. Commands, the demo and the tests all start here.
package gateway

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/audit"
	"github.com/agentpay/agentpay/app/commission"
	"github.com/agentpay/agentpay/app/deposit"
	"github.com/agentpay/agentpay/app/feeds"
	"github.com/agentpay/agentpay/app/identity"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/app/override"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/app/review"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/app/watchlist"
	"github.com/agentpay/agentpay/app/webhook"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/internal/embedded"
	"github.com/agentpay/agentpay/internal/keyring"
	"github.com/agentpay/agentpay/internal/telemetry"
)

// Options are the settings, and what the command line adds to them.
type Options struct {
	Settings config.Settings
	// DataDir holds the embedded stores.
	DataDir string
	// Offline confines the gateway to loopback.
	Offline bool
	// LogTo receives the log, and the notice of any download.
	LogTo io.Writer

	// These are for tests: they replace DNS and the certificate authorities, and wrap each capability.
	Resolver egress.Resolver
	Roots    *x509.CertPool
	Decorate func(capabilities.Capability) capabilities.Capability
}

// Gateway is the services on an open database. By itself it serves no request and runs no call.
type Gateway struct {
	Accounts    *account.Service
	Invocations *invocation.Service
	Payments    *payment.Service
	Deposits    *deposit.Service
	Media       *media.Store
	Identity    *identity.Service
	Overrides   *override.Service
	Feeds       *feeds.Service
	Indicators  feeds.Indicators
	SigningKeys *signing.Keys
	Webhooks    *webhook.Service
	Watchlists  *watchlist.Service
	Commissions *commission.Service
	Inbox       review.Inbox
	DB          *database.DB
	// Database says which PostgreSQL is in use.
	Database string

	options  Options
	plan     plan
	log      *slog.Logger
	metrics  *telemetry.Metrics
	tracer   telemetry.Tracer
	postgres *embedded.Postgres
	closers  []func() error
}

// Open gives a short command the services. It works whether or not a server runs on the same data.
func Open(ctx context.Context, options Options) (*Gateway, error) {
	g, err := newGateway(options)
	if err != nil {
		return nil, err
	}
	if err = g.openDatabase(ctx, embedded.BorrowPostgres); err == nil {
		err = g.openServices(ctx, nil)
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// OpenExisting is Open for a command that makes no sense on a new database, where a mistyped --data would
// otherwise give an empty one and a clean audit.
func OpenExisting(ctx context.Context, options Options) (*Gateway, error) {
	if !options.Settings.DatabaseURL.IsSet() && !embedded.HasDatabase(options.DataDir) {
		return nil, fmt.Errorf("there is no database in %s: name the gateway's folder with --data or its settings with --config, "+
			"or begin with `agentpay account create EMAIL`", options.DataDir)
	}
	return Open(ctx, options)
}

func newGateway(options Options) (*Gateway, error) {
	plan, err := newPlan(options)
	if err != nil {
		return nil, err
	}
	return &Gateway{options: options, plan: plan, log: plan.log, metrics: telemetry.NewMetrics()}, nil
}

// embedder is one of the ways into the embedded PostgreSQL.
type embedder func(context.Context, embedded.Options) (*embedded.Postgres, error)

func (g *Gateway) openDatabase(ctx context.Context, embed embedder) error {
	url, err := g.findDatabase(ctx, embed)
	if err != nil {
		return err
	}
	if g.DB, err = database.Open(ctx, url); err == nil {
		g.onClose(g.DB.Close)
	}
	return err
}

func (g *Gateway) findDatabase(ctx context.Context, embed embedder) (url string, err error) {
	if setting := g.options.Settings.DatabaseURL; setting.IsSet() {
		g.Database = "PostgreSQL at database_url"
		return setting.Value, nil
	}
	g.postgres, err = embed(ctx, embedded.Options{
		Dir: g.options.DataDir, Offline: g.options.Offline, Announce: func(message string) { g.log.Warn(message) },
	})
	if err != nil {
		return "", err
	}
	g.onClose(g.postgres.Close)
	g.Database = g.postgres.Description
	return g.postgres.URL, nil
}

func (g *Gateway) openServices(ctx context.Context, signals invocation.Signals) (err error) {
	offered := func(accountID string) []string { return g.plan.catalog.For(accountID).IDs() }
	g.Accounts = account.New(g.DB, offered, g.options.Settings.Limits.ReadsPerSecond)
	g.Media = &media.Store{DB: g.DB, Bucket: g.plan.bucket, Folder: mediaFolder(g.options.Settings.Media, g.options.DataDir)}
	g.Payments = payment.New(g.DB, g.plan.rail, g.log)
	g.Deposits = deposit.New(deposit.Config{
		DB: g.DB, Payments: g.Payments, OrderLife: time.Duration(g.options.Settings.X402.DepositOrderSec) * time.Second,
	})
	g.Invocations, err = invocation.New(ctx, invocation.Config{
		Media: g.Media, Payments: g.Payments, PayableByX402: g.plan.payable, Metrics: g.metrics, Tracer: g.tracer,
		DB: g.DB, Catalog: g.plan.catalog, Signals: signals, Limits: g.plan.limits, Capacity: g.plan.providers.capacity, Log: g.log,
	})
	g.Payments.Serve(map[string]payment.Purpose{deposit.Purpose: g.Deposits, invocation.Purpose: g.Invocations}, g.Deposits)
	g.Webhooks = webhook.New(g.DB, g.keyring(), g.plan.egress, g.log)
	g.openThreats()
	g.Identity = identity.New(g.DB, g.keyring())
	g.Inbox = review.Inbox{DB: g.DB, Invocations: g.Invocations, Payments: g.Payments}
	g.Overrides = &override.Service{DB: g.DB, Live: g.plan.catalog, Build: g.catalogWith}
	if err != nil {
		return err
	}
	return g.RefreshCatalog(ctx)
}

// RefreshCatalog takes up the prices and tools that another process has stored.
func (g *Gateway) RefreshCatalog(ctx context.Context) error {
	return errors.Join(g.Overrides.Refresh(ctx), g.Commissions.Refresh(ctx))
}

func (g *Gateway) keyring() keyring.Keyring {
	return keyring.Keyring{DB: g.DB, Key: g.options.Settings.SecretKey.Value, Dir: g.options.DataDir}
}

// PublicURL is where people reach the gateway, as far as the settings say.
func (g *Gateway) PublicURL() string {
	host, port, _ := net.SplitHostPort(g.options.Settings.Listen.Value) // The plan has checked it.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return cmp.Or(strings.TrimRight(g.options.Settings.PublicURL.Value, "/"), "http://"+net.JoinHostPort(host, port))
}

// RevokeKey ends a key and releases its queued calls.
func (g *Gateway) RevokeKey(ctx context.Context, id string) (account.Key, error) {
	key, err := g.Accounts.RevokeKey(ctx, id)
	if err != nil {
		return key, err
	}
	return key, g.Invocations.ReleaseRevoked(ctx, id)
}

// Audit recomputes the books.
func (g *Gateway) Audit(ctx context.Context) (audit.Report, error) { return audit.Run(ctx, g.DB) }

// AuditIfDue audits what is new in the books, unless some process has lately done so.
func (g *Gateway) AuditIfDue(ctx context.Context) error {
	findings, err := audit.RunScheduled(ctx, g.DB)
	if len(findings) > 0 {
		g.log.Error("the books are off: run agentpay audit", "findings", len(findings), "rule", findings[0].Rule, "id", findings[0].ID)
	}
	return err
}

// Close releases everything in the reverse of the order it was opened, so the embedded stores stop last.
func (g *Gateway) Close() error {
	var failures []error
	for _, closer := range slices.Backward(g.closers) {
		failures = append(failures, closer())
	}
	g.closers = nil
	return errors.Join(failures...)
}

func (g *Gateway) onClose(closer func() error) { g.closers = append(g.closers, closer) }
