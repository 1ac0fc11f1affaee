// Package webfetch declares web.fetch.v1: one page's main content, at a flat price.
package webfetch

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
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

	// Canonical is the address that the page gives as its own, if any. Cost is the operator's, if known.
	Canonical string       `json:"-"`
	Cost      *money.Money `json:"-"`
}

// Only returns the page with the wanted parts and no others.
func (p Page) Only(formats Formats) Page {
	if !formats.Markdown {
		p.Markdown = ""
	}
	if !formats.Text {
		p.Text = ""
	}
	if !formats.Links {
		p.Links = nil
	} else if p.Links == nil {
		p.Links = []string{}
	}
	return p
}

// Fetcher reads pages. One that cannot be read is a refusal with the code fetch_failed.
type Fetcher interface {
	Fetch(ctx context.Context, job capabilities.Job, address string, formats Formats) (Page, error)
}

type capability struct{ flat capabilities.Flat[Fetcher] }

type input struct {
	URL        string   `json:"url"`
	Formats    []string `json:"formats"`
	TimeoutSec int      `json:"timeout_sec"`
}

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Fetcher]) capabilities.Capability {
	return capability{capabilities.Flat[Fetcher]{Price: price, Providers: providers}}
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
	var page Page
	outcome, err := c.flat.Run(job, func(fetcher Fetcher) (any, error) {
		request, err := parse(job.Input)
		if err != nil {
			return nil, err
		}
		page, err = fetcher.Fetch(ctx, job, request.URL, Formats{
			Markdown: slices.Contains(request.Formats, "markdown"),
			Text:     slices.Contains(request.Formats, "text"),
			Links:    slices.Contains(request.Formats, "links"),
		})
		return page, err
	})
	outcome.UpstreamCost = page.Cost
	return outcome, err
}

func parse(raw []byte) (input, error) {
	request := input{Formats: []string{"markdown"}, TimeoutSec: defaultTimeoutSec}
	if err := capabilities.Decode(raw, &request); err != nil {
		return request, err
	}
	err := field.URL("url", &request.URL)
	return request, err
}
