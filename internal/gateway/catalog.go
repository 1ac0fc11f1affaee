package gateway

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/amazon"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/compose"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/capabilities/jobs"
	"github.com/agentpay/agentpay/capabilities/places"
	"github.com/agentpay/agentpay/capabilities/reviews"
	"github.com/agentpay/agentpay/capabilities/video"
	"github.com/agentpay/agentpay/capabilities/watch"
	"github.com/agentpay/agentpay/capabilities/webcrawl"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/capabilities/youtube"
	"github.com/agentpay/agentpay/internal/config"
)

// The memory that Apify gives a run.
const memoryMBMin, memoryMBMax = 128, 32768

var (
	withholdings = map[string]capabilities.Reason{"disabled": capabilities.EndpointDisabled, "compliance": capabilities.Compliance}
	// ownSettings are what a capability takes besides withheld and markup_percent, if that is not just a price.
	ownSettings = map[string][]string{webcrawl.ID: {"price", "memory_mb"}, chat.ID: {}, image.ID: {}, video.ID: {"in_flight_per_key"}}
)

func newCatalog(
	settings config.Settings, upstreams providers, checks threats, decorate func(capabilities.Capability) capabilities.Capability,
) (*capabilities.Catalog, error) {
	prices, own := upstreams.prices, settings.Capabilities
	offered := []capabilities.Capability{
		websearch.New(prices.of(websearch.ID, websearch.DefaultPrice), upstreams.search...),
		webfetch.New(prices.of(webfetch.ID, webfetch.DefaultPrice), upstreams.fetch...),
		webcrawl.New(prices.of(webcrawl.ID, webcrawl.DefaultPrice), cmp.Or(own[webcrawl.ID].MemoryMB, webcrawl.DefaultMemoryMB), upstreams.crawl...),
		places.New(prices.of(places.ID, places.DefaultPrice), upstreams.places...),
		reviews.New(prices.of(reviews.ID, reviews.DefaultPrice), upstreams.reviews...),
		amazon.New(prices.of(amazon.ID, amazon.DefaultPrice), upstreams.amazon...),
		youtube.New(prices.of(youtube.ID, youtube.DefaultPrice), upstreams.youtube...),
		chat.New(upstreams.chat...),
		image.New(upstreams.image...),
		video.New(cmp.Or(own[video.ID].InFlightPerKey, video.DefaultInFlightMax), upstreams.video...),
	}
	offered = append(offered, checks.checker.Capabilities(prices.of)...)
	offered = append(offered, watch.Capability{Price: prices.of(watch.ID, watch.DefaultPrice), Checker: checks.checker, Keeper: func() watch.Keeper { return checks.watchlists }})
	offered = append(offered, riskChecks(checks.assessor, prices)...)
	offered = append(offered,
		jobs.Capability{Price: prices.of(jobs.ID, jobs.DefaultPrice), Panel: checks.panel, Assistant: checks.assessor.Assistant},
		compose.Builder{Fee: prices.of(compose.ID, compose.DefaultFee), Panel: checks.panel, Keeper: checks.commissions})
	var ids []string
	for _, capability := range offered {
		ids = append(ids, capability.Describe().ID)
	}
	for i, api := range settings.APIs {
		if slices.Contains(ids, api.ID.Value) {
			return nil, api.ID.Errorf("%q belongs to another capability: give each its own", api.ID.Value)
		}
		ids, offered = append(ids, api.ID.Value), append(offered, upstreams.apis[i])
	}
	withheld := map[string]capabilities.Reason{}
	for _, id := range slices.Sorted(maps.Keys(own)) {
		if !slices.Contains(ids, id) {
			return nil, own[id].Errorf("is not a capability (known: %s)", strings.Join(ids, ", "))
		}
		if err := checkCapability(id, own[id]); err != nil {
			return nil, err
		}
		withheld[id] = withholdings[own[id].Withheld.Value]
	}
	for i := range offered {
		if decorate != nil {
			offered[i] = decorate(offered[i])
		}
	}
	return capabilities.NewCatalog(withheld, offered...), nil
}

func checkCapability(id string, setting config.Capability) error {
	takes, special := ownSettings[id]
	if !special {
		takes = []string{"price"}
	}
	switch memory := setting.MemoryMB; {
	case setting.Price.IsSet() && !slices.Contains(takes, "price"):
		return setting.Price.Errorf("cannot be set: this capability is priced by its models, under providers")
	case setting.Withheld.IsSet() && withholdings[setting.Withheld.Value] == "":
		return setting.Withheld.Errorf("must be disabled or compliance")
	case memory != 0 && (memory < memoryMBMin || memory > memoryMBMax || bits.OnesCount(uint(memory)) != 1):
		return setting.Errorf("needs a memory_mb that is a power of two from %d to %d", memoryMBMin, memoryMBMax)
	}
	return config.OnlyWith(setting, "a capability", append([]string{"withheld", "markup_percent"}, takes...)...)
}
