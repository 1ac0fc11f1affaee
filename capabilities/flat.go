package capabilities

import (
	"errors"
	"time"

	"github.com/agentpay/agentpay/ledger/money"
)

// Flat is the pricing and routing of a capability that has one price a call.
type Flat[Provider any] struct {
	Price     money.Money
	Providers Providers[Provider]
}

type flatTerms struct {
	PerCall money.Money `json:"per_call"`
}

// Priced adds the price and the providers to a description.
func (f Flat[Provider]) Priced(description Description) Description {
	description.UnitPrice, description.DefaultHold, description.Providers = f.Price.String(), f.Price, f.Providers.Names()
	description.PriceUnit, description.PriceDetail = "call", PriceDetail{Formula: "per call"}
	return description
}

// Offer is the same for every input, apart from its timeout.
func (f Flat[Provider]) Offer(timeout time.Duration) Offer {
	offer := Fixed(f.Price, Plan{Terms: flatTerms{f.Price}, Timeout: timeout})
	offer.Providers, offer.Repeatable = f.Providers.Names(), f.Providers.Repeatable()
	return offer
}

// Run has the job's provider do the work, and charges the quoted price for its result.
func (f Flat[Provider]) Run(job Job, work func(Provider) (result any, err error)) (Outcome, error) {
	var quoted flatTerms
	provider, err := f.Providers.Open(job, &quoted)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Bill: BillOf("call", 1, quoted.PerCall)}
	switch result, err := work(provider); {
	case errors.Is(err, ErrTooLarge):
		outcome.TooLarge = true
		return outcome, nil
	case err != nil:
		return Outcome{}, err
	default:
		outcome.Result, err = Encode(result)
		return outcome, err
	}
}
