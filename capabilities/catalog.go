package capabilities

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// modelEndpoints says which capability takes each kind of model.
var modelEndpoints = map[string]string{"chat": "llm.chat.v1", "image": "image.generate.v1", "video": "video.generate.v1"}

// Catalog is everything on sale to everyone. It is safe for concurrent use.
type Catalog struct {
	current atomic.Pointer[edition]

	// An edition is made of the configured entries and those added since.
	mu                sync.Mutex
	configured, added *edition
}

// edition does not change once built.
type edition struct {
	entries []*Entry
	models  []Model
	// owned has the whole catalogue of each account that has entries of its own.
	owned map[string]*Catalog
}

// Entry is a capability as the catalogue lists it.
type Entry struct {
	Capability
	Description  Description
	schema, wide *strictjson.Schema
}

// NewCatalog lists capabilities in the order given. Withheld names those that the operator does not offer.
func NewCatalog(withheld map[string]Reason, capabilities ...Capability) *Catalog {
	return fixed(editionOf(withheld, capabilities))
}

func fixed(configured *edition) *Catalog {
	built := &Catalog{configured: configured, added: &edition{}}
	built.current.Store(configured)
	return built
}

func editionOf(withheld map[string]Reason, capabilities []Capability) *edition {
	catalog := &edition{}
	for _, capability := range capabilities {
		description := capability.Describe()
		schema := strictjson.Lazy(description.InputSchema)
		wide := schema
		if description.WideSchema != nil {
			wide = strictjson.Lazy(description.WideSchema)
		}
		if len(description.Providers) == 0 {
			description.UnavailableReason = ProviderUnconfigured
		}
		if reason := withheld[description.ID]; reason != "" {
			description.UnavailableReason, description.Models = reason, nil
		}
		description.Status = "active"
		if description.UnavailableReason != "" {
			description.Status = "unavailable"
		}
		catalog.models = append(catalog.models, description.Models...)
		for i := range description.Models {
			description.Models[i].Pricing = nil
		}
		catalog.entries = append(catalog.entries, &Entry{capability, description, schema, wide})
	}
	return catalog
}

// Become takes the entries that another catalogue was made with, and keeps any that Extend added.
func (c *Catalog) Become(other *Catalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.configured = other.configured
	c.publish()
}

// Extend replaces the entries that follow the configured ones. Those with an Owner are seen only through For.
func (c *Catalog) Extend(capabilities ...Capability) {
	added := editionOf(nil, capabilities)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.added = added
	c.publish()
}

func (c *Catalog) publish() {
	seenBy := func(accountID string) *edition {
		entries := slices.DeleteFunc(slices.Concat(c.configured.entries, c.added.entries), func(entry *Entry) bool {
			return entry.Description.Owner != "" && entry.Description.Owner != accountID
		})
		return &edition{entries, c.configured.models, map[string]*Catalog{}}
	}
	public := seenBy("")
	for _, entry := range c.added.entries {
		if owner := entry.Description.Owner; owner != "" && public.owned[owner] == nil {
			public.owned[owner] = fixed(seenBy(owner))
		}
	}
	c.current.Store(public)
}

// For is the catalogue as an account sees it at this moment.
func (c *Catalog) For(accountID string) *Catalog { return cmp.Or(c.current.Load().owned[accountID], c) }

// All lists every capability, disabled ones too.
func (c *Catalog) All() (all []Description) {
	for _, entry := range c.current.Load().entries {
		all = append(all, entry.Description)
	}
	return all
}

// Given shows the capability as unavailable while all of its providers are resting.
func (d Description) Given(resting []string) Description {
	if d.UnavailableReason == "" && !slices.ContainsFunc(d.Providers, func(name string) bool { return !slices.Contains(resting, name) }) {
		d.Status, d.UnavailableReason = "unavailable", ProviderResting
	}
	return d
}

// IDs lists the capabilities that a key may be given: all that are not disabled.
func (c *Catalog) IDs() []string {
	ids := []string{}
	for _, entry := range c.current.Load().entries {
		if entry.Description.UnavailableReason != EndpointDisabled {
			ids = append(ids, entry.Description.ID)
		}
	}
	return ids
}

// Find returns a capability by id, whether or not it can be called.
func (c *Catalog) Find(id string) (*Entry, error) {
	for _, entry := range c.current.Load().entries {
		if entry.Description.ID == id {
			return entry, nil
		}
	}
	models := c.current.Load().models
	if i := slices.IndexFunc(models, func(model Model) bool { return model.ID == id }); i >= 0 {
		return nil, refusal.Invalid("endpoint", "names a model from GET /agent/v1/models, not a capability: "+
			"call %s and put %q in input.model", modelEndpoints[models[i].Kind], id)
	}
	return nil, refusal.New(refusal.EndpointNotFound, "there is no endpoint %.80q: list them with GET /agent/v1/catalog", id)
}

// Models lists the models of one kind, or of all kinds if kind is empty.
func (c *Catalog) Models(kind string) ([]Model, error) {
	if kind != "" && modelEndpoints[kind] == "" {
		return nil, refusal.Invalid("kind", "must be chat, image or video, or be left out")
	}
	return slices.DeleteFunc(slices.Clone(c.current.Load().models), func(model Model) bool { return kind != "" && model.Kind != kind }), nil
}

// Price checks that the capability can be called and that input suits it, then makes the offer.
func (e *Entry) Price(input []byte) (Offer, error) { return e.price(e.schema, input) }

// PriceWide is Price under the WideSchema, if there is one.
func (e *Entry) PriceWide(input []byte) (Offer, error) { return e.price(e.wide, input) }

func (e *Entry) price(schema *strictjson.Schema, input []byte) (Offer, error) {
	id := e.Description.ID
	switch reason := e.Description.UnavailableReason; reason {
	case EndpointDisabled:
		return Offer{}, refusal.New(refusal.EndpointNotFound,
			"the operator has disabled %s: list what is on offer with GET /agent/v1/catalog", id)
	case Compliance:
		return Offer{}, refusal.New(refusal.PolicyDenied,
			"%s is not offered in this region: choose another capability", id).With("reason", reason)
	case ProviderUnconfigured:
		return Offer{}, refusal.New(refusal.ProviderUnavailable,
			"%s has no provider on this gateway: it cannot be called until the operator adds one", id).With("reason", reason)
	}
	if err := schema.Check("input", input); err != nil {
		return Offer{}, err
	}
	return e.Offer(input)
}
