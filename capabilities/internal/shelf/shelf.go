// Package shelf gathers a capability's models from the providers that serve them.
package shelf

import (
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Publisher is a model's price, which can say how the list of models shows it.
type Publisher interface{ Published() any }

// Listing is one model across its providers. The first that serves it sets the price, so that a fallback
// never changes what the caller was quoted.
type Listing[Price any] struct {
	Price     Price
	Providers []string
	Timeout   time.Duration
}

// Shelf is the models of one kind.
type Shelf[Client any, Price Publisher] struct {
	Clients  capabilities.Providers[Client]
	kind     string
	order    []string
	listings map[string]*Listing[Price]
}

// New returns a shelf. Providers of the same model are tried in the order given.
func New[Client any, Price Publisher](kind string, providers []capabilities.ModelProvider[Client, Price]) Shelf[Client, Price] {
	s := Shelf[Client, Price]{kind: kind, listings: map[string]*Listing[Price]{}}
	for _, provider := range providers {
		s.Clients = append(s.Clients, capabilities.Named[Client]{Name: provider.Name, Provider: provider.Client})
		for _, model := range provider.Models {
			if s.listings[model.ID] == nil {
				s.order = append(s.order, model.ID)
				s.listings[model.ID] = &Listing[Price]{Price: model.Price}
			}
			listed := s.listings[model.ID]
			listed.Providers = append(listed.Providers, provider.Name)
			listed.Timeout = max(listed.Timeout, provider.Timeout)
		}
	}
	return s
}

// Priced adds the models and the providers to a description.
func (s Shelf[Client, Price]) Priced(description capabilities.Description) capabilities.Description {
	description.PriceUnit, description.Providers = "depends_on_model", s.Clients.Names()
	description.PriceDetail.Source = "GET /agent/v1/models?kind=" + s.kind
	for _, id := range s.order {
		listed := s.listings[id]
		description.Models = append(description.Models, capabilities.Model{ID: id, Kind: s.kind, Pricing: listed.Price.Published()})
		description.Limits.TimeoutSec = max(description.Limits.TimeoutSec, int(listed.Timeout.Seconds()))
	}
	return description
}

// Find returns a model, or the refusal of input.model.
func (s Shelf[Client, Price]) Find(id string) (*Listing[Price], error) {
	if listed := s.listings[id]; listed != nil {
		return listed, nil
	}
	return nil, refusal.Invalid("input.model", "%.80q is not one of the %s models here: use an id from GET /agent/v1/models?kind=%[2]s", id, s.kind).
		With("reason", capabilities.UnknownModel)
}
