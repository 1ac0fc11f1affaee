package gateway

import (
	"maps"

	"github.com/agentpay/agentpay/app/override"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/config"
)

// catalogWith reads overrides as if the settings file held them, so that they meet the same checks.
func (g *Gateway) catalogWith(overrides []override.Override) (*capabilities.Catalog, error) {
	options := g.options
	merged := map[string]config.Capability{}
	maps.Copy(merged, options.Settings.Capabilities)
	for _, set := range overrides {
		own := merged[set.Capability]
		own.Place = config.Flag(set.Capability, "").Place
		if set.Price != "" || set.MarkupPercent != "" {
			own.Price, own.MarkupPercent = flagOrUnset("price", set.Price), flagOrUnset("markup_percent", set.MarkupPercent)
		}
		if set.Availability != "" {
			own.Withheld = config.Text{}
		}
		if withholdings[set.Availability] != "" {
			own.Withheld = config.Flag("availability", set.Availability)
		}
		merged[set.Capability] = own
	}
	options.Settings.Capabilities = merged
	upstreams, err := newProviders(options.Settings, g.plan.providers.policy)
	if err != nil {
		return nil, err
	}
	return newCatalog(options.Settings, upstreams, g.plan.threats, options.Decorate)
}

// flagOrUnset leaves an empty field out altogether, since a capability refuses even the name of one that it lacks.
func flagOrUnset(name, value string) config.Text {
	if value == "" {
		return config.Text{}
	}
	return config.Flag(name, value)
}
