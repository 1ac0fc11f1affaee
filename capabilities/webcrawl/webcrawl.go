// Package webcrawl declares web.crawl.v1: the main content of a site's pages, priced by memory and time.
package webcrawl

import (
	"context"
	_ "embed"
	"sort"
	"time"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "web.crawl.v1"

// DefaultMemoryMB is what a crawl is billed for, and given on a provider that asks, unless the operator sets another.
const DefaultMemoryMB = 4096

const (
	defaultPages, pagesMax           = 5, 20
	defaultTimeoutSec, timeoutSecMin = 300, 10
	mbPerGB, secondsPerHour          = 1024, 3600
)

// DefaultPrice is the price of a gigabyte for an hour unless the operator sets another.
var DefaultPrice = money.MustParse("0.40")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte

	overhead = map[string]decimal.Decimal{"overhead": decimal.RequireFromString("1.25")}
	cent     = money.MustParse("0.01")
)

// Query is the capability's input, and the memory that was quoted.
type Query struct {
	StartURL   string `json:"start_url"`
	MaxPages   int    `json:"max_pages"`
	MaxDepth   int    `json:"max_depth"`
	Format     string `json:"format"`
	TimeoutSec int    `json:"timeout_sec"`
	MemoryMB   int    `json:"-"`
}

// Page is one page of the site.
type Page struct {
	URL     string `json:"url"`
	Title   string `json:"title"`
	Content string `json:"content"`
}

// PageOf takes a page's content in the query's format.
func (q Query) PageOf(read webfetch.Page) Page {
	if q.Format == "text" {
		return Page{read.URL, read.Title, read.Text}
	}
	return Page{read.URL, read.Title, read.Markdown}
}

// Crawl is what a Crawler read, and how long that took.
type Crawl struct {
	Pages []Page
	Took  time.Duration
	Cost  *money.Money
	// Provisional is set while the provider may still revise Took.
	Provisional *capabilities.Pending
}

// Crawler reads a site. At the deadline it returns the pages so far, and with none it returns an error.
type Crawler interface {
	Crawl(ctx context.Context, job capabilities.Job, query Query) (Crawl, error)
}

type terms struct {
	PerGBHour  money.Money `json:"per_gb_hour"`
	MemoryMB   int         `json:"memory_mb"`
	TimeoutSec int         `json:"timeout_sec"`
}

func (t terms) bill(seconds int) capabilities.Bill {
	bill := capabilities.BillOf("gb_second", max(t.MemoryMB/mbPerGB, 1)*seconds, t.PerGBHour)
	bill.Per, bill.Multipliers, bill.RoundUpTo = secondsPerHour, overhead, cent
	return bill
}

type capability struct {
	rate      terms
	providers capabilities.Providers[Crawler]
}

// New returns the capability, served by the providers in order. The memory must be a power of two.
func New(price money.Money, memoryMB int, providers ...capabilities.Named[Crawler]) capabilities.Capability {
	return capability{terms{PerGBHour: price, MemoryMB: memoryMB}, providers}
}

func (c capability) Describe() capabilities.Description {
	return capabilities.Description{
		ID: ID, Name: "Web Crawl", Category: "fetch", InputSchema: inputSchema, OutputSchema: outputSchema,
		Description: "Crawl a website from a start URL, following its links, and get the main content of each page",
		UnitPrice:   c.rate.PerGBHour.String(), PriceUnit: "compute_unit", DefaultHold: c.rate.bill(defaultTimeoutSec).Price(),
		PriceDetail: capabilities.PriceDetail{Formula: "max(1, memory in GB) * hours * unit_price * 1.25, rounded up to a cent"},
		Limits:      capabilities.Limits{TimeoutSec: defaultTimeoutSec, MaxItems: pagesMax},
		Providers:   c.providers.Names(),
	}
}

func (c capability) Offer(input []byte) (capabilities.Offer, error) {
	query, err := parse(input)
	return capabilities.Offer{
		Most: c.rate.bill(query.TimeoutSec).Price(), Least: c.rate.bill(timeoutSecMin).Price(),
		Providers: c.providers.Names(), Repeatable: c.providers.Repeatable(),
		Fit: func(hold money.Money) (plan capabilities.Plan) {
			quoted := c.rate
			quoted.TimeoutSec = sort.Search(query.TimeoutSec, func(seconds int) bool { return hold.Less(c.rate.bill(seconds + 1).Price()) })
			if quoted.TimeoutSec < query.TimeoutSec {
				plan.Tightened = map[string]any{"timeout_sec": quoted.TimeoutSec}
			}
			plan.Terms, plan.Timeout = quoted, time.Duration(quoted.TimeoutSec)*time.Second
			return plan
		},
	}, err
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (capabilities.Outcome, error) {
	var quoted terms
	crawler, err := c.providers.Open(job, &quoted)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	query, err := parse(job.Input)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	query.TimeoutSec, query.MemoryMB = quoted.TimeoutSec, quoted.MemoryMB
	crawl, err := crawler.Crawl(ctx, job, query)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	// A second that has begun is billed, and the time that stopping takes is not.
	seconds := min(max(int((crawl.Took+time.Second-1)/time.Second), 1), quoted.TimeoutSec)
	result, err := capabilities.Encode(map[string]any{"start_url": query.StartURL, "pages": crawl.Pages[:min(len(crawl.Pages), query.MaxPages)]})
	return capabilities.Outcome{Result: result, Bill: quoted.bill(seconds), UpstreamCost: crawl.Cost, Provisional: crawl.Provisional}, err
}

func parse(input []byte) (Query, error) {
	query := Query{MaxPages: defaultPages, MaxDepth: 1, Format: "markdown", TimeoutSec: defaultTimeoutSec}
	if err := capabilities.Decode(input, &query); err != nil {
		return query, err
	}
	err := field.URL("start_url", &query.StartURL)
	return query, err
}
