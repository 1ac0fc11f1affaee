// Package amazon declares amazon.products.v1: products from Amazon's pages, priced by the row.
package amazon

import (
	_ "embed"
	"regexp"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "amazon.products.v1"

const defaultRows, rowsMax, defaultTimeoutSec = 10, 20, 180

// DefaultPrice is the price of a row unless the operator sets another.
var DefaultPrice = money.MustParse("0.005")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte

	shopLink = regexp.MustCompile(`^(([a-z]+\.)?amazon(\.[a-z]{2,3}){1,2}|amzn\.[a-z]+|a\.co)/`)
)

// Query is the capability's input. Country is in upper case, or empty.
type Query struct {
	StartURLs  []string `json:"start_urls"`
	MaxItems   int      `json:"max_items"`
	Country    string   `json:"country"`
	TimeoutSec int      `json:"timeout_sec"`
}

// Product is one row. What is not known is empty or nil. Its price is the shop's, and no money of ours.
type Product struct {
	Title        string   `json:"title"`
	URL          string   `json:"url"`
	ASIN         string   `json:"asin"`
	Price        *float64 `json:"price"`
	Currency     string   `json:"currency"`
	Rating       *float64 `json:"rating"`
	ReviewsCount *int64   `json:"reviews_count"`
	Brand        string   `json:"brand"`
}

// Lister is a provider of the capability.
type Lister = capabilities.Lister[Query, Product]

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Lister]) capabilities.Capability {
	return capabilities.PerResult[Query, Product]{
		Description: capabilities.Description{
			ID: ID, Name: "Amazon Products", Category: "fetch", InputSchema: inputSchema, OutputSchema: outputSchema,
			Description: "Read products from Amazon product or search links, with price, rating, brand and ASIN, for shopping",
			PriceDetail: capabilities.PriceDetail{Formula: "unit_price * start_urls * max_items"},
			Limits:      capabilities.Limits{TimeoutSec: defaultTimeoutSec, MaxItems: rowsMax},
		},
		Price: price, DefaultRows: defaultRows, Providers: providers, Parse: parse,
		Extent: func(query *Query) capabilities.Extent {
			return capabilities.Extent{Sources: len(query.StartURLs), Each: &query.MaxItems, Field: "max_items", TimeoutSec: query.TimeoutSec}
		},
		Output: func(_ Query, rows []Product) any { return map[string]any{"products": rows} },
	}
}

func parse(input []byte) (Query, error) {
	query := Query{MaxItems: defaultRows, TimeoutSec: defaultTimeoutSec}
	if err := capabilities.Decode(input, &query); err != nil {
		return query, err
	}
	query.Country = strings.ToUpper(query.Country)
	return query, field.Links("start_urls", query.StartURLs, shopLink, "https://www.amazon.com/s?k=keyboard")
}
