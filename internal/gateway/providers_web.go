package gateway

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/amazon"
	"github.com/agentpay/agentpay/capabilities/places"
	"github.com/agentpay/agentpay/capabilities/reviews"
	"github.com/agentpay/agentpay/capabilities/webcrawl"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/capabilities/youtube"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/providers/apify"
	"github.com/agentpay/agentpay/providers/fetcher"
	"github.com/agentpay/agentpay/providers/serper"
)

const (
	// The two have slots of their own, so that long crawls never keep a fetch waiting.
	builtinFetcher, builtinCrawler = "builtin-fetch", "builtin-crawl"
	crawlConcurrency               = 16
	// apifyConcurrency is how many 4 GB runs its smallest plan allows.
	apifyConcurrency = 4
	keyAccepted      = "accepts the key"
)

var (
	defaultActors = map[string]string{
		places.ID: apify.PlacesActor, reviews.ID: apify.ReviewsActor, amazon.ID: apify.AmazonActor, youtube.ID: apify.YouTubeActor,
		webfetch.ID: apify.CrawlerActor, webcrawl.ID: apify.CrawlerActor,
	}
	actorForm = regexp.MustCompile(`^(\w[\w.-]*(?:[~/][\w.-]+)?)(?:@([\w.-]+))?$`)
)

// servedBy lists what a provider is to serve: those that it names, each of which must be possible, or else the usual.
func servedBy(provider config.Provider, usual []string, onRequest ...string) (served []string, err error) {
	possible := slices.Concat(usual, onRequest)
	for _, id := range provider.Capabilities {
		if !slices.Contains(possible, id.Value) || slices.Contains(served, id.Value) {
			return nil, id.Errorf("must be one of %s, each listed once", strings.Join(possible, ", "))
		}
		served = append(served, id.Value)
	}
	if provider.Capabilities == nil {
		return usual, nil
	}
	return served, nil
}

func enlist[Provider any](list *capabilities.Providers[Provider], name string, provider Provider) {
	*list = append(*list, capabilities.Named[Provider]{Name: name, Provider: provider})
}

type searchClient interface {
	~server
	websearch.Searcher
}

// prober is a client that has a free way to try its key.
type prober interface {
	Probe(ctx context.Context) error
}

// searchType adds a provider that only searches. HostedURL is as for serverOf.
func searchType[Client searchClient](hostedURL string) func(*providers, config.Provider) error {
	return func(p *providers, provider config.Provider) error {
		server, err := p.serverOf(provider, hostedURL)
		enlist[websearch.Searcher](&p.search, provider.Name.Value, Client(server))
		if client, ok := any(Client(server)).(prober); ok {
			p.addProbe(provider, "answers, and accepts any key that it needs", client.Probe)
		} else {
			p.addProbe(provider, "its settings are sound; it has no free check, so it was not contacted", func(context.Context) error { return nil })
		}
		return err
	}
}

func (p *providers) addSerper(provider config.Provider) error {
	server, serverErr := p.serverOf(provider, serper.DefaultBaseURL)
	served, err := servedBy(provider, []string{websearch.ID, places.ID})
	client := serper.Client(server)
	if slices.Contains(served, websearch.ID) {
		enlist[websearch.Searcher](&p.search, provider.Name.Value, client)
	}
	if slices.Contains(served, places.ID) {
		enlist[places.Lister](&p.places, provider.Name.Value, client)
	}
	p.addProbe(provider, keyAccepted+", and has credits", client.Probe)
	return cmp.Or(serverErr, err)
}

func (p *providers) addFetcher(provider config.Provider) error {
	served, err := servedBy(provider, []string{webfetch.ID, webcrawl.ID})
	reader := fetcher.New(p.policy.Guarded())
	if slices.Contains(served, webfetch.ID) {
		enlist[webfetch.Fetcher](&p.fetch, provider.Name.Value, reader)
	}
	if slices.Contains(served, webcrawl.ID) {
		enlist[webcrawl.Crawler](&p.crawl, provider.Name.Value, reader)
	}
	return err
}

// addBuiltins serves fetch and crawl where the settings name nothing that does.
func (p *providers) addBuiltins() {
	reader := fetcher.New(p.policy.Guarded())
	if len(p.fetch) == 0 {
		enlist[webfetch.Fetcher](&p.fetch, builtinFetcher, reader)
		p.capacity[builtinFetcher] = concurrencyDefault
	}
	if len(p.crawl) == 0 {
		enlist[webcrawl.Crawler](&p.crawl, builtinCrawler, reader)
		p.capacity[builtinCrawler] = crawlConcurrency
	}
}

func (p *providers) addApify(provider config.Provider) error {
	server, serverErr := p.serverOf(provider, apify.DefaultBaseURL)
	served, err := servedBy(provider, []string{places.ID, reviews.ID, amazon.ID, youtube.ID}, webfetch.ID, webcrawl.ID)
	if err = cmp.Or(serverErr, err); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(provider.Actors)) {
		if actor := provider.Actors[id]; !slices.Contains(served, id) {
			return actor.Errorf("is not among this provider's capabilities: %s", strings.Join(served, ", "))
		} else if !actorForm.MatchString(actor.Value) {
			return actor.Errorf("must be an actor as owner/name, with @build after it to pin one")
		}
	}
	p.capacity[provider.Name.Value] = cmp.Or(provider.MaxConcurrency, apifyConcurrency)
	for _, id := range served {
		named := actorForm.FindStringSubmatch(cmp.Or(provider.Actors[id].Value, defaultActors[id]))
		actor := apify.Actor{HTTP: server.HTTP, BaseURL: server.BaseURL, APIKey: server.APIKey, ID: strings.Replace(named[1], "/", "~", 1), Build: named[2]}
		p.addProbe(provider, actor.ID+" accepts the token and the input of "+id, p.addActor(provider.Name.Value, id, actor))
	}
	return nil
}

func (p *providers) addActor(name, id string, actor apify.Actor) (probe func(context.Context) error) {
	switch id {
	case places.ID:
		return enlistActor[places.Lister](&p.places, name, apify.Places(actor), apify.Places(actor).Probe)
	case reviews.ID:
		return enlistActor[reviews.Lister](&p.reviews, name, apify.Reviews(actor), apify.Reviews(actor).Probe)
	case amazon.ID:
		return enlistActor[amazon.Lister](&p.amazon, name, apify.Amazon(actor), apify.Amazon(actor).Probe)
	case youtube.ID:
		return enlistActor[youtube.Lister](&p.youtube, name, apify.YouTube(actor), apify.YouTube(actor).Probe)
	case webfetch.ID:
		return enlistActor[webfetch.Fetcher](&p.fetch, name, apify.Crawler(actor), apify.Crawler(actor).Probe)
	default:
		return enlistActor[webcrawl.Crawler](&p.crawl, name, apify.Crawler(actor), apify.Crawler(actor).Probe)
	}
}

func enlistActor[Provider any](
	list *capabilities.Providers[Provider], name string, provider Provider, probe func(context.Context) error,
) func(context.Context) error {
	*list = append(*list, capabilities.Named[Provider]{Name: name, Provider: provider, StartsJobs: true})
	return probe
}
