// Package places declares maps.places.v1: businesses and landmarks on a map, priced by the row.
package places

import (
	_ "embed"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "maps.places.v1"

const defaultRows, rowsMax, defaultTimeoutSec = 10, 20, 120

// DefaultPrice is the price of a row unless the operator sets another.
var DefaultPrice = money.MustParse("0.004")

var (
	//go:embed input.schema.json
	inputSchema []byte
	//go:embed output.schema.json
	outputSchema []byte
)

// Query is the capability's input. Location and Language may be empty.
type Query struct {
	Text       string `json:"query"`
	Location   string `json:"location"`
	Language   string `json:"language"`
	MaxResults int    `json:"max_results"`
	TimeoutSec int    `json:"timeout_sec"`
}

// Place is one row. What is not known is empty or nil.
type Place struct {
	Name         string   `json:"name"`
	Address      string   `json:"address"`
	Category     string   `json:"category"`
	Rating       *float64 `json:"rating"`
	ReviewsCount *int64   `json:"reviews_count"`
	Phone        string   `json:"phone"`
	Website      string   `json:"website"`
	URL          string   `json:"url"`
	Location     *Point   `json:"location"`
}

// Point is a position in degrees.
type Point struct {
	Lat float64 `json:"lat"`
	Lng float64 `json:"lng"`
}

// At returns a Point if both halves are known.
func At(lat, lng *float64) *Point {
	if lat == nil || lng == nil {
		return nil
	}
	return &Point{*lat, *lng}
}

// Lister is a provider of the capability.
type Lister = capabilities.Lister[Query, Place]

// New returns the capability, served by the providers in order.
func New(price money.Money, providers ...capabilities.Named[Lister]) capabilities.Capability {
	return capabilities.PerResult[Query, Place]{
		Description: capabilities.Description{
			ID: ID, Name: "Maps Places", Category: "search", InputSchema: inputSchema, OutputSchema: outputSchema,
			Description: "Find local businesses, restaurants, shops and other places on Google Maps, with address, rating, phone and website",
			PriceDetail: capabilities.PriceDetail{Formula: "unit_price * max_results"},
			Limits:      capabilities.Limits{TimeoutSec: defaultTimeoutSec, MaxItems: rowsMax},
		},
		Price: price, DefaultRows: defaultRows, Providers: providers, Parse: parse,
		Extent: func(query *Query) capabilities.Extent {
			return capabilities.Extent{Sources: 1, Each: &query.MaxResults, Field: "max_results", TimeoutSec: query.TimeoutSec}
		},
		Output: func(query Query, rows []Place) any { return map[string]any{"query": query.Text, "places": rows} },
	}
}

func parse(input []byte) (Query, error) {
	query := Query{MaxResults: defaultRows, TimeoutSec: defaultTimeoutSec}
	if err := capabilities.Decode(input, &query); err != nil {
		return query, err
	}
	query.Location = strings.TrimSpace(query.Location)
	err := field.Text("query", &query.Text)
	return query, err
}
