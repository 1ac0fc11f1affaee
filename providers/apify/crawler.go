package apify

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/webcrawl"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/internal/refusal"
)

// CrawlerActor is the actor that the mapping was written for.
const CrawlerActor = "apify~website-content-crawler"

const (
	// statsSettleAfter is how long after a run ends its figures may still change.
	statsSettleAfter = 10 * time.Second
	mbPerGB          = 1024
)

// Crawler implements webcrawl.Crawler and webfetch.Fetcher, in a browser where a page needs one.
type Crawler Actor

type pageItem struct {
	URL      string `json:"url"`
	Text     string `json:"text"`
	Markdown string `json:"markdown"`
	Metadata struct {
		Title string `json:"title"`
	} `json:"metadata"`
	Crawl struct {
		LoadedURL string `json:"loadedUrl"`
		Status    int    `json:"httpStatusCode"`
	} `json:"crawl"`
}

func crawlMapping(query webcrawl.Query) mapping[pageItem, webfetch.Page] {
	return mapping[pageItem, webfetch.Page]{
		order: order{timeoutSec: query.TimeoutSec, memoryMB: query.MemoryMB, input: map[string]any{
			"startUrls": requests(query.StartURL), "maxCrawlDepth": query.MaxDepth, "maxCrawlPages": query.MaxPages, "maxResults": query.MaxPages,
			"crawlerType": "playwright:adaptive", "saveMarkdown": true, "respectRobotsTxtFile": true,
			"proxyConfiguration": map[string]bool{"useApifyProxy": true},
		}},
		rowsMax: query.MaxPages, fields: "url,text,markdown,metadata,crawl",
		convert: func(item pageItem) (webfetch.Page, bool) {
			page := webfetch.Page{URL: cmp.Or(item.Crawl.LoadedURL, item.URL), Title: item.Metadata.Title, Text: item.Text, Markdown: cmp.Or(item.Markdown, item.Text)}
			return page, page.URL != "" && strings.TrimSpace(page.Markdown) != "" && item.Crawl.Status < http.StatusBadRequest
		},
	}
}

func (c Crawler) pages(ctx context.Context, job capabilities.Job, query webcrawl.Query) ([]webfetch.Page, run, error) {
	pages, ended, err := list(ctx, Actor(c), job, crawlMapping(query))
	if err == nil && len(pages) == 0 && !job.Delivered {
		err = refusal.New(refusal.FetchFailed, "the page cannot be read: the site refused it, or it has no content. Nothing was charged")
		err = capabilities.Billed(err, ended.Cost.Cost())
	}
	return pages, ended, err
}

// Crawl delivers the pages as soon as the run ends, and is asked again for the time once that is final.
func (c Crawler) Crawl(ctx context.Context, job capabilities.Job, query webcrawl.Query) (webcrawl.Crawl, error) {
	pages, ended, err := c.pages(ctx, job, query)
	crawl := webcrawl.Crawl{Took: ended.FinishedAt.Sub(ended.StartedAt), Cost: ended.Cost.Cost()}
	if units, reported := ended.Stats.ComputeUnits.Decimal(); reported && units.IsPositive() {
		// A compute unit is a gigabyte for an hour.
		hours := decimal.Min(units.Mul(decimal.NewFromInt(mbPerGB)).Div(decimal.NewFromInt(int64(query.MemoryMB))), decimal.NewFromInt(1))
		crawl.Took = time.Duration(hours.Mul(decimal.NewFromInt(int64(time.Hour))).IntPart())
	}
	if !job.Delivered {
		crawl.Provisional = &capabilities.Pending{Handle: job.Handle, After: statsSettleAfter}
	}
	for _, page := range pages {
		crawl.Pages = append(crawl.Pages, query.PageOf(page))
	}
	return crawl, err
}

// Fetch takes a page's links from its markdown, since the actor lists none.
func (c Crawler) Fetch(ctx context.Context, job capabilities.Job, address string, formats webfetch.Formats) (webfetch.Page, error) {
	query := webcrawl.Query{StartURL: address, MaxPages: 1, TimeoutSec: int(job.Left.Seconds()), MemoryMB: webcrawl.DefaultMemoryMB}
	pages, ended, err := c.pages(ctx, job, query)
	if err != nil {
		return webfetch.Page{}, err
	}
	page := pages[0]
	page.Cost = ended.Cost.Cost()
	seen := map[string]bool{}
	for _, link := range markdownLink.FindAllStringSubmatch(page.Markdown, -1) {
		if target := link[2]; link[1] == "" && !seen[target] {
			seen[target], page.Links = true, append(page.Links, target)
		}
	}
	return page.Only(formats), nil
}

// markdownLink finds a link or, with the first group set, an image. The second is its address without a fragment.
var markdownLink = regexp.MustCompile(`(!?)\[[^\[\]]*\]\((https?://[^\s)#]+)`)

// Probe checks the mapping against the actor, for free.
func (c Crawler) Probe(ctx context.Context) error {
	return Actor(c).probe(ctx, crawlMapping(webcrawl.Query{StartURL: "https://example.com", MaxPages: 1}).order)
}
