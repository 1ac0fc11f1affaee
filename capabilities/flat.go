package capabilities

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/ledger/money"
)

// Named is a provider with the operator's name for it.
type Named[Provider any] struct {
	Name     string
	Provider Provider
}

// Flat is the pricing and routing of a capability that has one price a call and is safe to repeat.
type Flat[Provider any] struct {
	price     money.Money
	order     []string
	providers map[string]Provider
}

type flatTerms struct {
	PerCall money.Money `json:"per_call"`
}

// NewFlat tries the providers in the order given.
func NewFlat[Provider any](price money.Money, providers []Named[Provider]) Flat[Provider] {
	flat := Flat[Provider]{price: price, providers: map[string]Provider{}}
	for _, named := range providers {
		flat.order = append(flat.order, named.Name)
		flat.providers[named.Name] = named.Provider
	}
	return flat
}

// Priced adds the price and the availability to a description.
func (f Flat[Provider]) Priced(description Description) Description {
	description.UnitPrice, description.DefaultHold = f.price.String(), f.price
	description.PriceUnit, description.PriceDetail = "call", PriceDetail{Formula: "per call"}
	if len(f.order) == 0 {
		description.UnavailableReason = ProviderUnconfigured
	}
	return description
}

// Offer is the same for every input, apart from its timeout.
func (f Flat[Provider]) Offer(timeout time.Duration) Offer {
	return Offer{
		Most: f.price, Least: f.price, Providers: f.order, Timeout: timeout, Repeatable: true,
		Fit: func(money.Money) Plan { return Plan{Terms: flatTerms{f.price}} },
	}
}

// Run has the job's provider do the work, and charges the quoted price for its result.
func (f Flat[Provider]) Run(job Job, work func(Provider) (result any, err error)) (Outcome, error) {
	var quoted flatTerms
	provider, err := Open(job, &quoted, f.providers)
	if err != nil {
		return Outcome{}, err
	}
	result, err := work(provider)
	if err != nil {
		return Outcome{}, err
	}
	encoded, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	return Outcome{Result: encoded, Price: quoted.PerCall, Units: map[string]int64{"calls": 1}}, err
}
