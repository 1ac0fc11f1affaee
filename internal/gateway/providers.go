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
	"time"
	"unicode"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/providers/brave"
	"github.com/agentpay/agentpay/providers/fetcher"
	"github.com/agentpay/agentpay/providers/openai"
	"github.com/agentpay/agentpay/providers/searxng"
	"github.com/agentpay/agentpay/providers/serper"
	"github.com/agentpay/agentpay/providers/tavily"
)

const (
	concurrencyDefault = 64
	concurrencyMax     = 100_000
	timeoutSecMax      = 3600
	builtinFetcher     = "builtin-fetch"
	openAIHost         = "api.openai.com"
)

var providerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// providerTypes holds one line for each type that the settings may name.
var providerTypes = map[string]func(*providers, config.Provider) error{
	"fetch":   (*providers).addFetcher,
	"openai":  (*providers).addOpenAI,
	"brave":   searchType[brave.Client](brave.DefaultBaseURL),
	"searxng": searchType[searxng.Client](""),
	"serper":  searchType[serper.Client](serper.DefaultBaseURL),
	"tavily":  searchType[tavily.Client](tavily.DefaultBaseURL),
}

// providers are the configured upstreams, sorted by the capability that they serve.
type providers struct {
	policy   egress.Policy
	capacity map[string]int
	probes   []probe
	search   []capabilities.Named[websearch.Searcher]
	fetch    []capabilities.Named[webfetch.Fetcher]
	chat     []chat.Provider
}

// probe checks one provider without spending anything.
type probe struct {
	provider string
	run      func(context.Context) error
}

func newProviders(configured []config.Provider, policy egress.Policy) (providers, error) {
	built := providers{policy: policy, capacity: map[string]int{}}
	if !slices.ContainsFunc(configured, func(provider config.Provider) bool { return provider.Type.Value == "fetch" }) {
		builtin := config.Provider{Name: config.Text{Value: builtinFetcher}, Type: config.Text{Value: "fetch"}}
		configured = append([]config.Provider{builtin}, configured...)
	}
	for _, provider := range configured {
		name, add := provider.Name.Value, providerTypes[provider.Type.Value]
		switch {
		case !providerName.MatchString(name):
			return built, provider.Errorf("needs a name of 1 to 64 letters, digits, dots, dashes or underscores")
		case built.capacity[name] != 0:
			return built, provider.Name.Errorf("%q belongs to another provider: give each its own", name)
		case add == nil:
			return built, provider.Errorf("needs a type, one of: %s", strings.Join(slices.Sorted(maps.Keys(providerTypes)), ", "))
		case provider.MaxConcurrency > concurrencyMax || provider.TimeoutSec > timeoutSecMax:
			return built, provider.Errorf("may have a max_concurrency up to %d and a timeout_sec up to %d", concurrencyMax, timeoutSecMax)
		}
		built.capacity[name] = cmp.Or(provider.MaxConcurrency, concurrencyDefault)
		if err := add(&built, provider); err != nil {
			return built, err
		}
	}
	return built, nil
}

// server is what every client of an outside service is made from.
type server = struct {
	HTTP    *http.Client
	BaseURL *url.URL
	APIKey  string
}

// serverOf reads base_url and api_key. A hosted service has a default address and needs a key.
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

type searchClient interface {
	~server
	websearch.Searcher
}

func searchType[Client searchClient](hostedURL string) func(*providers, config.Provider) error {
	return func(p *providers, provider config.Provider) error {
		if provider.MaxTokensField.IsSet() || provider.TimeoutSec != 0 || provider.Models != nil {
			return provider.Errorf("is a search provider, which takes only name, type, base_url, api_key and max_concurrency")
		}
		server, err := p.serverOf(provider, hostedURL)
		p.search = append(p.search, capabilities.Named[websearch.Searcher]{Name: provider.Name.Value, Provider: Client(server)})
		return err
	}
}

func (p *providers) addFetcher(provider config.Provider) error {
	if provider.BaseURL.IsSet() || provider.APIKey.IsSet() || provider.MaxTokensField.IsSet() || provider.TimeoutSec != 0 || provider.Models != nil {
		return provider.Errorf("is the built-in fetcher, which takes only name, type and max_concurrency")
	}
	p.fetch = append(p.fetch, capabilities.Named[webfetch.Fetcher]{Name: provider.Name.Value, Provider: fetcher.New(p.policy.Guarded())})
	return nil
}

func (p *providers) addOpenAI(provider config.Provider) error {
	server, err := p.serverOf(provider, "")
	if err != nil {
		return err
	}
	client := openai.Client{HTTP: server.HTTP, BaseURL: server.BaseURL, APIKey: server.APIKey}
	switch provider.MaxTokensField.Value {
	case "":
		client.UseMaxCompletionTokens = server.BaseURL.Hostname() == openAIHost
	case "max_completion_tokens":
		client.UseMaxCompletionTokens = true
	case "max_tokens":
	default:
		return provider.MaxTokensField.Errorf("must be max_tokens or max_completion_tokens")
	}
	models, err := chatModels(provider)
	p.chat = append(p.chat, chat.Provider{
		Name: provider.Name.Value, Completer: client, Models: models,
		Timeout: cmp.Or(time.Duration(provider.TimeoutSec)*time.Second, chat.DefaultTimeout),
	})
	p.probes = append(p.probes, probe{provider.Name.Value, client.Probe})
	return err
}
