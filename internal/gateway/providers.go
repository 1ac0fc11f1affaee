package gateway

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/amazon"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/compose"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/capabilities/jobs"
	"github.com/agentpay/agentpay/capabilities/places"
	"github.com/agentpay/agentpay/capabilities/reviews"
	"github.com/agentpay/agentpay/capabilities/risk"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/capabilities/video"
	"github.com/agentpay/agentpay/capabilities/watch"
	"github.com/agentpay/agentpay/capabilities/webcrawl"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/capabilities/youtube"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/providers/brave"
	"github.com/agentpay/agentpay/providers/searxng"
	"github.com/agentpay/agentpay/providers/tavily"
)

const (
	concurrencyDefault = 64
	concurrencyMax     = 100_000
	timeoutSecMax      = 3600
	// The fields that a type of provider takes, besides name, type and max_concurrency.
	serverFields = "base_url api_key"
	modelFields  = serverFields + " timeout_sec models models_file"
)

var providerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// providerTypes holds one line for each type that the settings may name.
var providerTypes = map[string]struct {
	add    func(*providers, config.Provider) error
	fields string
}{
	"apify":      {(*providers).addApify, serverFields + " capabilities actors"},
	"brave":      {searchType[brave.Client](brave.DefaultBaseURL), serverFields},
	"fal":        {(*providers).addFal, modelFields},
	"fetch":      {(*providers).addFetcher, "capabilities"},
	"openai":     {(*providers).addOpenAI, modelFields + " max_tokens_field"},
	"openrouter": {(*providers).addOpenRouter, modelFields},
	"searxng":    {searchType[searxng.Client](""), serverFields},
	"serper":     {(*providers).addSerper, serverFields + " capabilities"},
	"tavily":     {searchType[tavily.Client](tavily.DefaultBaseURL), serverFields},
}

// providers are the configured upstreams, sorted by the capability that they serve.
type providers struct {
	policy   egress.Policy
	prices   pricing
	capacity map[string]int
	probes   []probe

	search  capabilities.Providers[websearch.Searcher]
	fetch   capabilities.Providers[webfetch.Fetcher]
	crawl   capabilities.Providers[webcrawl.Crawler]
	places  capabilities.Providers[places.Lister]
	reviews capabilities.Providers[reviews.Lister]
	amazon  capabilities.Providers[amazon.Lister]
	youtube capabilities.Providers[youtube.Lister]
	chat    []chat.Provider
	image   []image.Provider
	video   []video.Provider
	// apis are in the order of the settings.
	apis []capabilities.Capability
}

// probe checks something without spending. Shows says what its passing means.
type probe struct {
	subject, shows string
	run            func(context.Context) error
}

func newProviders(settings config.Settings, policy egress.Policy) (built providers, err error) {
	built = providers{policy: policy, capacity: maps.Clone(threat.Capacity)}
	maps.Copy(built.capacity, map[string]int{watch.Provider: watch.Capacity, risk.Provider: risk.Capacity, jobs.Provider: jobs.Capacity, compose.Provider: compose.Capacity})
	if built.prices, err = newPricing(settings); err != nil {
		return built, err
	}
	for _, provider := range settings.Providers {
		if err := built.add(provider); err != nil {
			return built, err
		}
	}
	for _, api := range settings.APIs {
		if err := built.addAPI(api); err != nil {
			return built, err
		}
	}
	built.addBuiltins()
	return built, nil
}

func (p *providers) add(provider config.Provider) error {
	name := provider.Name.Value
	kind, known := providerTypes[provider.Type.Value]
	switch {
	case !providerName.MatchString(name):
		return provider.Errorf("needs a name of 1 to 64 letters, digits, dots, dashes or underscores")
	case p.capacity[name] != 0 || name == builtinFetcher || name == builtinCrawler:
		return provider.Name.Errorf("%q belongs to another provider: give each its own", name)
	case !known:
		return provider.Errorf("needs a type, one of: %s", strings.Join(slices.Sorted(maps.Keys(providerTypes)), ", "))
	}
	p.capacity[name] = cmp.Or(provider.MaxConcurrency, concurrencyDefault)
	if err := cmp.Or(checkBounds(provider.Place, provider.MaxConcurrency, provider.TimeoutSec),
		config.OnlyWith(provider, "of type "+provider.Type.Value, strings.Fields("name type max_concurrency "+kind.fields)...)); err != nil {
		return err
	}
	return kind.add(p, provider)
}

func checkBounds(place config.Place, concurrency, timeoutSec int) error {
	if concurrency > concurrencyMax || timeoutSec > timeoutSecMax {
		return place.Errorf("may have a max_concurrency up to %d and a timeout_sec up to %d", concurrencyMax, timeoutSecMax)
	}
	return nil
}

func (p *providers) makeMedia() bool { return len(p.image)+len(p.video) > 0 }

func (p *providers) addProbe(provider config.Provider, shows string, run func(context.Context) error) {
	p.probes = append(p.probes, probe{"provider " + provider.Name.Value, shows, run})
}

// server is what every client of an outside service is made from.
type server = struct {
	HTTP    *http.Client
	BaseURL *url.URL
	APIKey  string
}

// serverOf reads base_url and api_key. A hosted service has a default address and needs a key.
// With no hostedURL it is one that the operator runs, which needs an address and may do without a key.
func (p *providers) serverOf(provider config.Provider, hostedURL string) (server, error) {
	switch {
	case hostedURL == "" && !provider.BaseURL.IsSet():
		return server{}, provider.Errorf("needs a base_url: the address of its API")
	case hostedURL != "" && !provider.APIKey.IsSet():
		return server{}, provider.Errorf("needs an api_key")
	case strings.ContainsFunc(provider.APIKey.Value, unicode.IsControl):
		return server{}, provider.APIKey.Errorf("has a line break or another control character: remove it")
	}
	provider.BaseURL.Value = cmp.Or(provider.BaseURL.Value, hostedURL)
	base, err := webAddress(provider.BaseURL)
	return server{HTTP: p.policy.Trusted(), BaseURL: base, APIKey: provider.APIKey.Value}, err
}
