package gateway

import (
	"maps"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/ledger/money"
)

var withholdings = map[string]capabilities.Reason{"disabled": capabilities.EndpointDisabled, "compliance": capabilities.Compliance}

func newCatalog(
	settings map[string]config.Capability, upstreams providers, decorate func(capabilities.Capability) capabilities.Capability,
) (*capabilities.Catalog, error) {
	prices := map[string]money.Money{websearch.ID: websearch.DefaultPrice, webfetch.ID: webfetch.DefaultPrice}
	if err := overridePrices(prices, settings); err != nil {
		return nil, err
	}
	offered := []capabilities.Capability{
		websearch.New(prices[websearch.ID], upstreams.search...),
		webfetch.New(prices[webfetch.ID], upstreams.fetch...),
		chat.New(upstreams.chat...),
	}
	var ids []string
	for i, capability := range offered {
		ids = append(ids, capability.Describe().ID)
		if decorate != nil {
			offered[i] = decorate(capability)
		}
	}
	withheld := map[string]capabilities.Reason{}
	for _, id := range slices.Sorted(maps.Keys(settings)) {
		setting := settings[id]
		if !slices.Contains(ids, id) {
			return nil, setting.Errorf("is not a capability (known: %s)", strings.Join(ids, ", "))
		}
		if _, flat := prices[id]; setting.Price.IsSet() && !flat {
			return nil, setting.Price.Errorf("cannot be set: this capability is priced by its models, under providers")
		}
		if withheld[id] = withholdings[setting.Withheld.Value]; setting.Withheld.IsSet() && withheld[id] == "" {
			return nil, setting.Withheld.Errorf("must be disabled or compliance")
		}
	}
	return capabilities.NewCatalog(withheld, offered...)
}

func overridePrices(prices map[string]money.Money, settings map[string]config.Capability) (err error) {
	for id := range prices {
		if price := settings[id].Price; price.IsSet() && err == nil {
			prices[id], err = perCall(price)
		}
	}
	return err
}
