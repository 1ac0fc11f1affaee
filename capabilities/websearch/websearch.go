// Package websearch declares web.search.v1: one page of web results, at a flat price.
package websearch

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/internal/clip"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "web.search.v1"

const (
	timeoutSec        = 30
	defaultMaxResults = 5
	resultsMax        = 10
	// Some providers send a whole page as its snippet.
	titleRunesMax, snippetRunesMax = 300, 2000
)

// DefaultPrice is the price of a call unless the operator sets another.
var DefaultPrice = money.MustParse("0.0055")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte
)

// Query is the capability's input. Country is in lower case. It and Language may be empty, and are preferences:
// a provider leaves out one that it does not support.
type Query struct {
	Text       string `json:"query"`
	MaxResults int    `json:"max_results"`
	Country    string `json:"country"`
	Language   string `json:"language"`
}

// Result is one hit.
type Result struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

// Searcher asks one upstream. No results and no error means that the search worked and found nothing.
type Searcher interface {
	Search(ctx context.Context, query Query) ([]Result, error)
}

type output struct {
	Query   string   `json:"query"`
	Results []Result `json:"results"`
}

type capability struct{ flat capabilities.Flat[Searcher] }

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Searcher]) capabilities.Capability {
	return capability{capabilities.Flat[Searcher]{Price: price, Providers: providers}}
}

func (c capability) Describe() capabilities.Description {
	return c.flat.Priced(capabilities.Description{
		ID:           ID,
		Name:         "Web Search",
		Description:  "Search the web to find sites and news, and get each result's title, URL and snippet",
		Category:     "search",
		InputSchema:  inputSchema,
		OutputSchema: outputSchema,
		Limits:       capabilities.Limits{TimeoutSec: timeoutSec, MaxItems: resultsMax},
	})
}

func (c capability) Offer(input []byte) (capabilities.Offer, error) {
	_, err := parse(input)
	return c.flat.Offer(timeoutSec * time.Second), err
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (capabilities.Outcome, error) {
	return c.flat.Run(job, func(searcher Searcher) (any, error) {
		query, err := parse(job.Input)
		if err != nil {
			return nil, err
		}
		results, err := searcher.Search(ctx, query)
		// Providers may return more than was asked for, and rows that lead nowhere.
		results = slices.DeleteFunc(results, func(result Result) bool {
			return !strings.HasPrefix(result.URL, "http://") && !strings.HasPrefix(result.URL, "https://")
		})
		results = results[:min(len(results), query.MaxResults)]
		for i, result := range results {
			results[i].Title, results[i].Snippet = clip.Runes(result.Title, titleRunesMax), clip.Runes(result.Snippet, snippetRunesMax)
		}
		return output{query.Text, results}, err
	})
}

func parse(input []byte) (Query, error) {
	query := Query{MaxResults: defaultMaxResults}
	if err := capabilities.Decode(input, &query); err != nil {
		return query, err
	}
	query.Country = strings.ToLower(query.Country)
	err := field.Text("query", &query.Text)
	return query, err
}
