// Package reviews declares maps.reviews.v1: reviews of places, with nothing about their authors, priced by the row.
package reviews

import (
	_ "embed"
	"regexp"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "maps.reviews.v1"

const defaultRows, rowsMax, defaultTimeoutSec = 20, 100, 120

// DefaultPrice is the price of a row unless the operator sets another.
var DefaultPrice = money.MustParse("0.0006")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte

	placeLink = regexp.MustCompile(`^((www|maps)\.)?google(\.[a-z]{2,3}){1,2}/maps/(place|search|reviews)`)
)

// Query is the capability's input. Language may be empty.
type Query struct {
	PlaceURLs  []string `json:"place_urls"`
	MaxReviews int      `json:"max_reviews"`
	Sort       string   `json:"sort"`
	Language   string   `json:"language"`
	TimeoutSec int      `json:"timeout_sec"`
}

// Review is one row. What is not known is empty or nil.
type Review struct {
	PlaceURL    string   `json:"place_url"`
	Rating      *float64 `json:"rating"`
	Text        string   `json:"text"`
	PublishedAt string   `json:"published_at"`
	Likes       *int64   `json:"likes"`
}

// Lister is a provider of the capability.
type Lister = capabilities.Lister[Query, Review]

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Lister]) capabilities.Capability {
	return capabilities.PerResult[Query, Review]{
		Description: capabilities.Description{
			ID: ID, Name: "Maps Reviews", Category: "fetch", InputSchema: inputSchema, OutputSchema: outputSchema,
			Description: "Read customer reviews and ratings of places on Google Maps, without details of the reviewers",
			PriceDetail: capabilities.PriceDetail{Formula: "unit_price * place_urls * max_reviews"},
			Limits:      capabilities.Limits{TimeoutSec: defaultTimeoutSec, MaxItems: rowsMax},
		},
		Price: price, DefaultRows: defaultRows, Providers: providers, Parse: parse,
		Extent: func(query *Query) capabilities.Extent {
			return capabilities.Extent{Sources: len(query.PlaceURLs), Each: &query.MaxReviews, Field: "max_reviews", TimeoutSec: query.TimeoutSec}
		},
		Output: func(_ Query, rows []Review) any { return map[string]any{"reviews": rows} },
	}
}

func parse(input []byte) (Query, error) {
	query := Query{MaxReviews: defaultRows, Sort: "newest", TimeoutSec: defaultTimeoutSec}
	if err := capabilities.Decode(input, &query); err != nil {
		return query, err
	}
	return query, field.Links("place_urls", query.PlaceURLs, placeLink, "https://www.google.com/maps/place/..., or a url from maps.places.v1")
}
