// Package chat declares llm.chat.v1: a chat completion, priced from the tokens used or at a fixed price per call.
package chat

import (
	_ "embed"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "llm.chat.v1"

// DefaultTimeout is how long a provider may take unless the operator sets another time.
const DefaultTimeout = 300 * time.Second

const (
	defaultMaxTokens = 4096
	responseBytesMax = 4 << 20
)

//go:embed input.schema.json
var inputSchema []byte

// Provider is a named Completer and the models that it serves.
type Provider struct {
	Name      string
	Completer Completer
	Timeout   time.Duration
	Models    []Model
}

// Model is a model's id and what callers pay for it.
type Model struct {
	ID    string
	Price Price
}

// listing is one model across its providers. The first that serves it sets the price, so that a fallback
// never changes what the caller was quoted.
type listing struct {
	price     Price
	providers []string
	timeout   time.Duration
}

type capability struct {
	order      []string
	listings   map[string]*listing
	completers map[string]Completer
}

// terms are what a call keeps from its quote.
type terms struct {
	Price
	MaxTokens int64 `json:"max_tokens"`
}

// New returns the capability. Providers of the same model are tried in the order given.
func New(providers ...Provider) capabilities.Capability {
	c := capability{listings: map[string]*listing{}, completers: map[string]Completer{}}
	for _, provider := range providers {
		c.completers[provider.Name] = provider.Completer
		for _, model := range provider.Models {
			if c.listings[model.ID] == nil {
				c.order = append(c.order, model.ID)
				c.listings[model.ID] = &listing{price: model.Price}
			}
			listed := c.listings[model.ID]
			listed.providers = append(listed.providers, provider.Name)
			listed.timeout = max(listed.timeout, provider.Timeout)
		}
	}
	return c
}

func (c capability) Describe() capabilities.Description {
	description := capabilities.Description{
		ID:          ID,
		Name:        "LLM Chat",
		Description: "Ask a language model to answer, write, summarize, translate or reason, and get a chat completion",
		Category:    "llm",
		DefaultHold: money.MustParse("0.01"),
		PriceUnit:   "depends_on_model",
		PriceDetail: capabilities.PriceDetail{
			Formula: "(prompt tokens * input price + completion tokens * output price) / 1000000, or the model's price per call",
			Source:  "GET /agent/v1/models?kind=chat",
		},
		InputSchema: inputSchema,
		Limits:      capabilities.Limits{MaxResponseBytes: responseBytesMax},
		LargeInput:  true,
	}
	for _, id := range c.order {
		listed := c.listings[id]
		description.Models = append(description.Models, capabilities.Model{ID: id, Kind: "chat", Pricing: listed.price.published()})
		description.Limits.TimeoutSec = max(description.Limits.TimeoutSec, int(listed.timeout.Seconds()))
	}
	if len(c.order) == 0 {
		description.UnavailableReason = capabilities.ProviderUnconfigured
	}
	return description
}

func (c capability) Offer(input []byte) (capabilities.Offer, error) {
	request, err := parse(input)
	if err != nil {
		return capabilities.Offer{}, err
	}
	listed := c.listings[request.Model]
	if listed == nil {
		return capabilities.Offer{}, refusal.Invalid("input.model",
			"%.80q is not a chat model here: use an id from GET /agent/v1/models?kind=chat", request.Model)
	}
	price, prompt, asked := listed.price, promptTokensAtMost(request), request.MaxTokens
	most := price.of(tokens{prompt: prompt, completion: asked})
	return capabilities.Offer{
		Most: most, Least: price.of(tokens{prompt: prompt, completion: 1}),
		Providers: listed.providers, Timeout: listed.timeout,
		Fit: func(hold money.Money) capabilities.Plan {
			if !hold.Less(most) {
				return capabilities.Plan{Terms: terms{price, asked}}
			}
			affordable := price.completionTokensWithin(hold, prompt)
			return capabilities.Plan{Terms: terms{price, affordable}, Tightened: map[string]any{"max_tokens": affordable}}
		},
	}, nil
}

func parse(input []byte) (Request, error) {
	request := Request{MaxTokens: defaultMaxTokens}
	if err := json.Unmarshal(input, &request); err != nil {
		return request, refusal.Invalid("input", "does not fit the input schema: %v", err)
	}
	return request, nil
}
