// Package webfetch declares web.fetch.v1: one page's main content, at a flat price.
package webfetch

import (
	"context"
	_ "embed"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "web.fetch.v1"

const defaultTimeoutSec = 60

// DefaultPrice is the price of a call unless the operator sets another.
var DefaultPrice = money.MustParse("0.05")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte
)

// Formats says which parts of a Page are wanted.
type Formats struct{ Markdown, Text, Links bool }

// Page is the capability's output. A part that was not wanted is empty.
type Page struct {
	URL      string   `json:"url"`
	Title    string   `json:"title,omitzero"`
	Markdown string   `json:"markdown,omitzero"`
	Text     string   `json:"text,omitzero"`
	Links    []string `json:"links,omitzero"`
}

// Fetcher reads pages. One that cannot be read is a refusal with the code fetch_failed.
type Fetcher interface {
	Fetch(ctx context.Context, address string, formats Formats) (Page, error)
}

// Provider is a named Fetcher.
type Provider struct {
	Name    string
	Fetcher Fetcher
}

type capability struct {
	price    money.Money
	names    []string
	fetchers map[string]Fetcher
}

type input struct {
	URL        string   `json:"url"`
	Formats    []string `json:"formats"`
	TimeoutSec int      `json:"timeout_sec"`
}

type terms struct {
	PerCall money.Money `json:"per_call"`
}

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...Provider) capabilities.Capability {
	c := capability{price: price, fetchers: map[string]Fetcher{}}
	for _, provider := range providers {
		c.names = append(c.names, provider.Name)
		c.fetchers[provider.Name] = provider.Fetcher
	}
	return c
}

func (c capability) Describe() capabilities.Description {
	description := capabilities.Description{
		ID:           ID,
		Name:         "Web Fetch",
		Description:  "Read one web page by URL and get its main content as markdown or text, and its links",
		Category:     "fetch",
		UnitPrice:    c.price.String(),
		DefaultHold:  c.price,
		PriceUnit:    "call",
		PriceDetail:  capabilities.PriceDetail{Formula: "per call"},
		InputSchema:  inputSchema,
		OutputSchema: outputSchema,
		Limits:       capabilities.Limits{TimeoutSec: defaultTimeoutSec},
	}
	if len(c.names) == 0 {
		description.UnavailableReason = capabilities.ProviderUnconfigured
	}
	return description
}

func (c capability) Offer(raw []byte) (capabilities.Offer, error) {
	request, err := parse(raw)
	if err != nil {
		return capabilities.Offer{}, err
	}
	return capabilities.Offer{
		Most: c.price, Least: c.price, Providers: c.names, Repeatable: true,
		Timeout: time.Duration(request.TimeoutSec) * time.Second,
		Fit:     func(money.Money) capabilities.Plan { return capabilities.Plan{Terms: terms{c.price}} },
	}, nil
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (capabilities.Outcome, error) {
	request, err := parse(job.Input)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	var quoted terms
	fetcher, err := capabilities.Open(job, &quoted, c.fetchers)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	page, err := fetcher.Fetch(ctx, request.URL, Formats{
		Markdown: slices.Contains(request.Formats, "markdown"),
		Text:     slices.Contains(request.Formats, "text"),
		Links:    slices.Contains(request.Formats, "links"),
	})
	if err != nil {
		return capabilities.Outcome{}, err
	}
	result, err := json.Marshal(page, jsontext.AllowInvalidUTF8(true))
	return capabilities.Outcome{Result: result, Price: quoted.PerCall, Units: map[string]int64{"calls": 1}}, err
}

func parse(raw []byte) (input, error) {
	request := input{Formats: []string{"markdown"}, TimeoutSec: defaultTimeoutSec}
	if err := json.Unmarshal(raw, &request); err != nil {
		return request, refusal.Invalid("input", "does not fit the input schema: %v", err)
	}
	request.URL = strings.TrimSpace(request.URL)
	address, err := url.Parse(request.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return request, refusal.Invalid("input.url", "must be a full http or https address, such as https://example.com/page")
	}
	return request, nil
}
