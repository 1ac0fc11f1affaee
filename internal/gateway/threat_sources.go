package gateway

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/feeds"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/providers/threatlists"
)

const (
	npmConfigTimeMax = 4 * time.Second
	ofacComments     = "ofac_comments"
)

var (
	// sourceDefaults has every name that threat.sources takes.
	sourceDefaults = map[string]string{
		threat.ListSanctions: "https://sanctionslistservice.ofac.treas.gov/api/PublicationPreview/exports/SDN.XML",
		threat.ListPhishing:  "https://raw.githubusercontent.com/MetaMask/eth-phishing-detect/main/src/config.json",
		threat.ListExploited: "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json",
		threat.ListScores:    "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz",
		threat.ListActors:    "https://raw.githubusercontent.com/mitre-attack/attack-stix-data/master/enterprise-attack/enterprise-attack.json",
		threat.ListRDAP:      "https://data.iana.org/rdap/dns.json",
		threat.FeedCVEs:      "https://services.nvd.nist.gov/rest/json/cves/2.0",
		"osv":                "https://api.osv.dev",
		"abuseipdb":          "https://api.abuseipdb.com/api/v2",
		threat.PyPI:          "https://pypi.org",
		threat.NPM:           "", threat.ListNames: "", threat.ListScams: "", threat.ListHosting: "", ofacComments: "",
	}
	apiSources = []string{threat.FeedCVEs, "osv", "abuseipdb", threat.PyPI, threat.NPM}
	csvEnding  = regexp.MustCompile(`(?i)\.csv$`)
)

// sourcesOf gives each source's location, which is empty if it is off.
func sourcesOf(settings map[string]config.Text) (map[string]string, error) {
	where := maps.Clone(sourceDefaults)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		switch _, known := where[name]; {
		case !known:
			return nil, settings[name].Errorf("is not a source (known: %s)", strings.Join(slices.Sorted(maps.Keys(where)), ", "))
		case settings[name].Value == "off" || settings[name].Value == "false":
			where[name] = ""
		case settings[name].Value == "default":
		case slices.Contains(apiSources, name) || strings.Contains(settings[name].Value, "://"):
			if _, err := webAddress(settings[name]); err != nil {
				return nil, err
			}
			fallthrough
		default:
			where[name] = settings[name].Value
		}
	}
	where["osv"], where[threat.PyPI] = strings.TrimSuffix(where["osv"], "/v1/query"), strings.TrimSuffix(strings.TrimSuffix(where[threat.PyPI], "/"), "/pypi")
	return where, nil
}

func listsAt(where map[string]string, client *http.Client) (lists []feeds.Feed) {
	comments := cmp.Or(where[ofacComments], csvEnding.ReplaceAllStringFunc(where[threat.ListSanctions], func(ending string) string {
		if ending == ".CSV" {
			return "_COMMENTS" + ending
		}
		return "_comments" + ending
	}))
	for _, list := range []struct {
		name, title string
		parse       threatlists.Parser
	}{
		{threat.ListSanctions, "OFAC sanctions", nil}, {threat.ListPhishing, "Phishing hosts", threatlists.Phishing},
		{threat.ListRDAP, "Domain registries", threatlists.Registries}, {threat.ListExploited, "Known exploited vulnerabilities", threatlists.Exploited},
		{threat.ListScores, "EPSS scores", threatlists.Scores}, {threat.ListActors, "ATT&CK groups", threatlists.Actors},
		{threat.ListNames, "Your brands and packages", threatlists.Names}, {threat.ListScams, "Scam addresses", threatlists.Scams},
		{threat.ListHosting, "Your hosting data", threat.ReadHosting},
	} {
		lists = append(lists, feeds.Feed{Name: list.name, Title: list.title, Origin: where[list.name], Load: func(ctx context.Context, progress func(int64)) (threat.List, error) {
			parse := list.parse
			if parse == nil {
				parse = threatlists.Sanctions(func(rest threatlists.Parser) (threat.List, error) {
					return threatlists.Source{HTTP: client, Location: comments}.Read(ctx, rest, func(int64) {})
				})
			}
			return threatlists.Source{HTTP: client, Location: where[list.name]}.Read(ctx, parse, progress)
		}})
	}
	return lists
}

func servedSources(switches map[string]config.Text) (served []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		if !slices.Contains(feeds.Switchable, name) {
			return nil, switches[name].Errorf("cannot be switched (only %s can: %s are never served)", strings.Join(feeds.Switchable, ", "), strings.Join(feeds.Locked, ", "))
		}
	}
	for _, name := range feeds.Switchable {
		on, err := isOn(switches[name], name == feeds.Own || name == threat.FeedCVEs)
		if err != nil {
			return nil, err
		} else if on {
			served = append(served, name)
		}
	}
	return served, nil
}

// machinesNPMRegistry is empty on a machine without npm.
func machinesNPMRegistry() string {
	registry := cmp.Or(os.Getenv("npm_config_registry"), os.Getenv("NPM_CONFIG_REGISTRY"))
	if registry == "" {
		ctx, cancel := context.WithTimeout(context.Background(), npmConfigTimeMax)
		defer cancel()
		output, _ := exec.CommandContext(ctx, "npm", "config", "get", "registry", "--no-update-notifier").Output() // Then there is none.
		registry = strings.TrimSpace(string(output))
	}
	if !threatlists.IsURL(registry) {
		return ""
	}
	return registry
}
