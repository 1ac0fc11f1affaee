// Package youtube declares youtube.videos.v1: videos from YouTube's searches, channels and playlists, priced by the row.
package youtube

import (
	_ "embed"
	"fmt"
	"regexp"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "youtube.videos.v1"

const defaultRows, rowsMax, defaultTimeoutSec = 10, 20, 120

// DefaultPrice is the price of a row unless the operator sets another.
var DefaultPrice = money.MustParse("0.004")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte

	videoLink = regexp.MustCompile(`^(([a-z]+\.)?youtube\.com|youtu\.be)/`)
)

// Query is the capability's input. One of its lists may be empty.
type Query struct {
	Searches   []string `json:"search_queries"`
	StartURLs  []string `json:"start_urls"`
	MaxResults int      `json:"max_results"`
	TimeoutSec int      `json:"timeout_sec"`
}

// Video is one row. What is not known is empty or nil.
type Video struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Channel     string `json:"channel"`
	Views       *int64 `json:"views"`
	PublishedAt string `json:"published_at"`
	Duration    string `json:"duration"`
}

// Lister is a provider of the capability.
type Lister = capabilities.Lister[Query, Video]

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Lister]) capabilities.Capability {
	return capabilities.PerResult[Query, Video]{
		Description: capabilities.Description{
			ID: ID, Name: "YouTube Videos", Category: "search", InputSchema: inputSchema, OutputSchema: outputSchema,
			Description: "Find videos on YouTube by search, channel or playlist, with title, channel, views and duration",
			PriceDetail: capabilities.PriceDetail{Formula: "unit_price * (search_queries + start_urls) * max_results"},
			Limits:      capabilities.Limits{TimeoutSec: defaultTimeoutSec, MaxItems: rowsMax},
		},
		Price: price, DefaultRows: defaultRows, Providers: providers, Parse: parse,
		Extent: func(query *Query) capabilities.Extent {
			return capabilities.Extent{Sources: len(query.Searches) + len(query.StartURLs), Each: &query.MaxResults, Field: "max_results", TimeoutSec: query.TimeoutSec}
		},
		Output: func(_ Query, rows []Video) any { return map[string]any{"videos": rows} },
	}
}

func parse(input []byte) (Query, error) {
	query := Query{MaxResults: defaultRows, TimeoutSec: defaultTimeoutSec}
	if err := capabilities.Decode(input, &query); err != nil {
		return query, err
	}
	if len(query.Searches)+len(query.StartURLs) == 0 {
		return query, refusal.Invalid("input", "needs search_queries or start_urls, or both")
	}
	for i := range query.Searches {
		if err := field.Text(fmt.Sprintf("search_queries[%d]", i), &query.Searches[i]); err != nil {
			return query, err
		}
	}
	return query, field.Links("start_urls", query.StartURLs, videoLink, "https://www.youtube.com/watch?v=...")
}
