package capabilities

import (
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/internal/refusal"
)

// Model is a value for a capability's input.model.
type Model struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Pricing is shown in the list of models and left out of catalogue entries.
	Pricing any `json:"pricing,omitempty"`
}

// ModelProvider is a named client and the models that it serves.
type ModelProvider[Client, Price any] struct {
	Name    string
	Client  Client
	Timeout time.Duration
	Models  []PricedModel[Price]
}

// PricedModel is a model's id and what callers pay for it.
type PricedModel[Price any] struct {
	ID    string
	Price Price
}

// Choice is a value that a model takes for some field, and what it does to the price.
type Choice struct {
	Value      string          `json:"value"`
	Multiplier decimal.Decimal `json:"multiplier"`
}

// Choices are all the values of one field. The first is the default.
type Choices []Choice

// Pick returns the choice that an input's field names, or the default if it names none.
func (c Choices) Pick(field, asked string) (Choice, error) {
	at := slices.IndexFunc(c, func(choice Choice) bool { return asked == "" || strings.EqualFold(choice.Value, asked) })
	switch {
	case at >= 0:
		return c[at], nil
	case asked == "":
		return Choice{Multiplier: decimal.NewFromInt(1)}, nil
	case len(c) == 0:
		return Choice{}, refusal.Invalid("input."+field, "cannot be chosen for this model: leave it out")
	}
	return Choice{}, refusal.Invalid("input."+field, "must be one of %s for this model", strings.Join(c.Values(), ", "))
}

// Values lists the values alone.
func (c Choices) Values() (values []string) {
	for _, choice := range c {
		values = append(values, choice.Value)
	}
	return values
}

// UnknownModel is the reason of a refusal that names a model which is not on sale.
const UnknownModel = "model_not_found"
