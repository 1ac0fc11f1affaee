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

type capability struct{ flat capabilities.Flat[Fetcher] }

type input struct {
	URL        string   `json:"url"`
	Formats    []string `json:"formats"`
	TimeoutSec int      `json:"timeout_sec"`
}

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Fetcher]) capabilities.Capability {
	return capability{capabilities.NewFlat(price, providers)}
}

func (c capability) Describe() capabilities.Description {
	return c.flat.Priced(capabilities.Description{
		ID:           ID,
		Name:         "Web Fetch",
		Description:  "Read one web page by URL and get its main content as markdown or text, and its links",
		Category:     "fetch",
		InputSchema:  inputSchema,
		OutputSchema: outputSchema,
		Limits:       capabilities.Limits{TimeoutSec: defaultTimeoutSec},
	})
}

func (c capability) Offer(raw []byte) (capabilities.Offer, error) {
	request, err := parse(raw)
	return c.flat.Offer(time.Duration(request.TimeoutSec) * time.Second), err
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (capabilities.Outcome, error) {
	return c.flat.Run(job, func(fetcher Fetcher) (any, error) {
		request, err := parse(job.Input)
		if err != nil {
			return nil, err
		}
		return fetcher.Fetch(ctx, request.URL, Formats{
			Markdown: slices.Contains(request.Formats, "markdown"),
			Text:     slices.Contains(request.Formats, "text"),
			Links:    slices.Contains(request.Formats, "links"),
		})
	})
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
