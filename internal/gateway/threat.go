package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/app/commission"
	"github.com/agentpay/agentpay/app/feeds"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/app/watchlist"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/risk"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/providers/threatapis"
)

const (
	threatTimeoutSecMax = 60
	// nvdKeptFree is how many of NVD's requests a sync leaves for callers' look-ups.
	nvdKeptFree = 2
)

// threats are the checks as far as the settings make them. What needs the database is added by openThreats.
type threats struct {
	checker *threat.Checker
	feeds   []feeds.Feed
	nvd     threatapis.NVD
	served  []string
	// screens is set when no payment may be taken without the sanctions list.
	screens bool
	// personal are the checks that are not in the catalogue.
	personal        *capabilities.Catalog
	iocContextRoute bool
	watchlists      *watchlist.Service
	// panel gets the catalogue once that is made.
	panel       *threat.Panel
	commissions *commission.Service
	assessor    *risk.Assessor
	probes      []probe
}

func newThreats(settings config.Threat, policy egress.Policy) (t threats, err error) {
	where, err := sourcesOf(settings.Sources)
	if err != nil {
		return t, err
	}
	t.checker = &threat.Checker{Timeout: cmp.Or(time.Duration(settings.TimeoutSec)*time.Second, threat.DefaultTimeout), Version: Version()}
	t.watchlists, t.panel = &watchlist.Service{Checker: t.checker}, &threat.Panel{Checker: t.checker}
	t.commissions = &commission.Service{Panel: t.panel}
	if settings.TimeoutSec > threatTimeoutSecMax {
		return t, settings.Errorf("may have a timeout_sec up to %d", threatTimeoutSecMax)
	}
	for setting, value := range map[*config.Text]*bool{
		&settings.EPSSPaid: &t.checker.Scores, &settings.FeedPaid: &t.checker.FeedPaid, &settings.IOCContextRoute: &t.iocContextRoute,
	} {
		if *value, err = isOn(*setting, false); err != nil {
			return t, err
		}
	}
	if t.served, err = servedSources(settings.IndicatorSources); err != nil {
		return t, err
	}
	trusted, following := policy.Trusted(), policy.Trusted()
	following.CheckRedirect = nil // For publishers, who are sent no key.
	npm := func() string { return where[threat.NPM] }
	if setting := settings.Sources[threat.NPM]; !setting.IsSet() || setting.Value == "default" {
		npm = sync.OnceValue(machinesNPMRegistry)
	}
	t.nvd = threatapis.NVD{Service: threatapis.Service{HTTP: trusted, URL: where[threat.FeedCVEs]}, Key: strings.TrimSpace(settings.NVDAPIKey.Value)}
	t.checker.Sources = threat.Sources{
		Domains: threatapis.RDAP{HTTP: policy.TrustedThenGuarded()}, Web: threatapis.Web{HTTP: policy.Guarded()},
		Advisories: threatapis.OSV{Service: threatapis.Service{HTTP: trusted, URL: where["osv"]}},
		Abuse:      threatapis.AbuseIPDB{Service: threatapis.Service{HTTP: trusted, URL: strings.TrimSuffix(where["abuseipdb"], "/check")}},
		Registries: map[string]threat.Registry{
			threat.NPM: threatapis.NPM{HTTP: following, URL: npm}, threat.PyPI: threatapis.PyPI{Service: threatapis.Service{HTTP: following, URL: where[threat.PyPI]}},
		},
	}
	if !t.checker.Scores {
		where[threat.ListScores] = ""
	}
	t.feeds, t.screens = listsAt(where, following), settings.Sources[threat.ListSanctions].IsSet() && where[threat.ListSanctions] != ""
	t.personal = capabilities.NewCatalog(nil, t.checker.Personal()...)
	chains, err := chainsOf(settings.Chains, trusted)
	t.checker.Chains = map[string]threat.Chain{}
	t.assessor = &risk.Assessor{Threats: t.checker, Nodes: map[uint64]risk.Node{}, DefaultChain: threat.ChainIDs["base"]}
	for _, name := range slices.Sorted(maps.Keys(chains)) {
		chain := chains[name]
		t.checker.Chains[name], t.assessor.Nodes[chain.ID] = chain, chain
		t.probes = append(t.probes, probe{"threat.chains." + name, "its rpc_url is a node of that chain", chain.Confirm})
	}
	return t, err
}

func isOn(setting config.Text, otherwise bool) (bool, error) {
	if value := strings.ToLower(setting.Value); value == "" || value == "true" || value == "false" {
		return value == "true" || value == "" && otherwise, nil
	}
	return false, setting.Errorf("must be true or false")
}

func (g *Gateway) openThreats() {
	plan := g.plan.threats
	paced := func(keptFree int) threatapis.NVD {
		nvd := plan.nvd
		nvd.Pace = func(ctx context.Context) error {
			return feeds.Pace(ctx, g.DB, threat.FeedCVEs, nvd.RequestsPerWindow()-keptFree, threatapis.NVDWindow)
		}
		return nvd
	}
	cves := feeds.Feed{Name: threat.FeedCVEs, Title: "CVE records", Changed: paced(nvdKeptFree).Changed}
	if slices.Contains(plan.served, threat.FeedCVEs) {
		cves.Origin = plan.nvd.URL
	}
	g.Feeds = feeds.New(g.DB, append(slices.Clone(plan.feeds), cves), g.log)
	g.onClose(g.Feeds.Close)
	g.Indicators = feeds.Indicators{Service: g.Feeds, Served: plan.served}
	g.SigningKeys = &signing.Keys{DB: g.DB, Keyring: g.keyring()}

	plan.panel.Catalog, g.Commissions = g.plan.catalog, plan.commissions
	g.Commissions.DB, g.Commissions.Invocations = g.DB, g.Invocations
	g.Watchlists = plan.watchlists
	g.Watchlists.DB, g.Watchlists.Webhooks = g.DB, g.Webhooks

	checker := plan.checker
	checker.Lists, checker.Indicators, checker.CVEs = g.Feeds, g.Indicators, paced(0)
	checker.Keys, checker.Now, checker.Log, plan.assessor.Keys = g.SigningKeys, g.DB.Now, g.log, g.SigningKeys
	plan.publishAt(g.PublicURL())
	g.Payments.Screen = func(ctx context.Context, payer common.Address) error {
		if !plan.screens && !g.Feeds.Loaded(ctx, threat.ListSanctions) {
			return nil
		}
		return checker.ScreenPayer(ctx, payer.Hex(), plan.screens)
	}
}
