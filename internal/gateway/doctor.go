package gateway

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/embedded"
)

const probeTimeMax = 15 * time.Second

// Finding is the result of one of the doctor's checks.
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Doctor checks the settings, the stores, the chains and each provider, and spends nothing.
func Doctor(ctx context.Context, options Options) (findings []Finding) {
	report := func(check, detail string, err error) bool {
		if err != nil {
			detail = err.Error()
		}
		findings = append(findings, Finding{check, err == nil, detail})
		return err == nil
	}
	g, err := newGateway(options)
	if err != nil {
		report("settings", "", err)
		return findings
	}
	defer func() { _ = g.Close() }() // The findings matter more than a failure to stop.
	report("settings", g.describeCatalog(), nil)

	if err := g.openDatabase(ctx, embedded.BorrowPostgres); report("database", g.Database, err) {
		report("durability", "fsync and synchronous_commit are on, and the encoding is UTF8", g.checkDurability(ctx))
		report("keyring", "secret_key opens the stored secrets", g.keyring().Check(ctx))
		detail, err := g.checkRedis(ctx)
		report("redis", detail, err)
		if g.plan.rail != nil {
			g.Payments = payment.New(g.DB, g.plan.rail, g.log)
			report("money", "the database has not been paid on the other kind of network", g.checkMoney(ctx))
			report("payments", "no failure to verify or settle is on record", g.checkOutages(ctx))
		}
	}
	if g.plan.rail != nil {
		_, err := g.checkChain(ctx)
		report("chain", "its id and the token's decimals and domain are those of "+g.plan.rail.Network.Name, err)
		detail, err := g.checkLogs(ctx)
		report("logs", detail, err)
		detail, err = g.checkFacilitator(ctx)
		report("facilitator", detail, err)
	}
	probes := slices.Concat(g.plan.providers.probes, g.plan.threats.probes)
	if g.plan.providers.makeMedia() {
		probes = append(probes, probe{"media", "a file can be written, read and removed", (&media.Store{Bucket: g.plan.bucket}).Check})
	}
	for _, probe := range probes {
		bounded, cancel := context.WithTimeout(ctx, probeTimeMax)
		report(probe.subject, probe.shows, probe.run(bounded))
		cancel()
	}
	return findings
}

func (g *Gateway) describeCatalog() string {
	listed, _ := g.plan.catalog.Search("", "") // No filter, so nothing to refuse.
	var active, inactive []string
	for _, entry := range listed {
		if entry.UnavailableReason == "" {
			active = append(active, entry.ID)
		} else {
			inactive = append(inactive, fmt.Sprintf("%s (%s)", entry.ID, entry.UnavailableReason))
		}
	}
	return fmt.Sprintf("on sale: %s; not on sale: %s", cmp.Or(strings.Join(active, ", "), "nothing"), cmp.Or(strings.Join(inactive, ", "), "nothing"))
}

func (g *Gateway) checkDurability(ctx context.Context) error {
	var wrong []string
	err := g.DB.ORM(ctx).Raw(`SELECT name || ' is ' || setting FROM pg_settings
		WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off' OR name = 'server_encoding' AND setting <> 'UTF8'`).Scan(&wrong).Error
	if err == nil && len(wrong) > 0 {
		err = fmt.Errorf("%s: a gateway needs fsync and synchronous_commit on, and a UTF8 database", strings.Join(wrong, ", "))
	}
	return err
}

func (g *Gateway) checkRedis(ctx context.Context) (detail string, err error) {
	url, detail := g.options.Settings.RedisURL.Value, "Redis at redis_url"
	if url == "" {
		// A trial run in a folder of its own leaves a running server's Redis alone.
		dir, err := os.MkdirTemp("", "agentpay-doctor-")
		if err != nil {
			return "", err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		trial, err := embedded.StartRedis(ctx, dir)
		if err != nil {
			return "", err
		}
		defer func() { _ = trial.Close() }()
		url, detail = trial.URL, trial.Description
	}
	connected, err := g.connectQueue(ctx, url)
	if err != nil {
		return "", err
	}
	return detail, connected.Close()
}
