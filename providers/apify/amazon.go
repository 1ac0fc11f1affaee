package apify

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/amazon"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// AmazonActor is the actor that the mapping was written for. It also knows the input of freeAmazonActor.
const AmazonActor = "junglee~Amazon-crawler"

const (
	freeAmazonActor = "junglee~free-amazon-product-scraper"
	// A page of results has at least 16 products, and a call takes at most 20.
	searchPagesMax = 2
)

// currencies is keyed by a symbol, followed by the shop where several share it.
var currencies = map[string]string{
	"€": "EUR", "£": "GBP", "₹": "INR", "R$": "BRL", "zł": "PLN", "¥ co.jp": "JPY", "￥ co.jp": "JPY", "kr se": "SEK",
	"$ com": "USD", "$ ca": "CAD", "$ com.au": "AUD", "$ com.mx": "MXN", "S$": "SGD",
}

// Amazon implements amazon.Lister.
type Amazon Actor

type productItem struct {
	Title   string          `json:"title"`
	URL     string          `json:"url"`
	ASIN    string          `json:"asin"`
	Brand   string          `json:"brand"`
	Stars   upstream.Number `json:"stars"`
	Reviews upstream.Number `json:"reviewsCount"`
	Price   struct {
		Value  upstream.Number `json:"value"`
		Symbol string          `json:"currency"`
	} `json:"price"`
}

func (a Amazon) mapping(query amazon.Query) mapping[productItem, amazon.Product] {
	wanted := order{timeoutSec: query.TimeoutSec, input: map[string]any{
		"maxItemsPerStartUrl": query.MaxItems, "maxSearchPagesPerStartUrl": searchPagesMax, "scrapeProductDetails": true,
	}}
	if a.ID == freeAmazonActor {
		wanted.input["categoryUrls"] = requests(query.StartURLs...)
	} else {
		wanted.input["categoryOrProductUrls"], wanted.input["maxOffers"], wanted.input["scrapeSellers"] = requests(query.StartURLs...), 0, false
		// The actor's countryCode would set a place of delivery, which is billed extra.
		wanted.optional = map[string]any{"proxyCountry": query.Country}
	}
	return mapping[productItem, amazon.Product]{
		order: wanted, rowsMax: len(query.StartURLs) * query.MaxItems, fields: "title,url,asin,brand,stars,reviewsCount,price",
		convert: func(item productItem) (amazon.Product, bool) {
			return amazon.Product{
				Title: item.Title, URL: item.URL, ASIN: item.ASIN, Brand: item.Brand, Rating: item.Stars.Float(), ReviewsCount: item.Reviews.Count(),
				Price: item.Price.Value.Float(), Currency: currencyOf(item.Price.Symbol, item.URL),
			}, item.ASIN != "" && item.Title != ""
		},
	}
}

func currencyOf(symbol, link string) string {
	shop := ""
	if address, err := url.Parse(link); err == nil {
		_, shop, _ = strings.Cut(address.Hostname(), "amazon.")
	}
	return cmp.Or(currencies[symbol+" "+shop], currencies[symbol], symbol)
}

// List implements amazon.Lister.
func (a Amazon) List(ctx context.Context, job capabilities.Job, query amazon.Query) (capabilities.Listing[amazon.Product], error) {
	return listing(ctx, Actor(a), job, a.mapping(query))
}

// Probe checks the mapping against the actor, for free.
func (a Amazon) Probe(ctx context.Context) error {
	return Actor(a).probe(ctx, a.mapping(amazon.Query{StartURLs: []string{"https://www.amazon.com/s?k=keyboard"}, MaxItems: 1, Country: "US"}).order)
}
