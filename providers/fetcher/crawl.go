package fetcher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/webcrawl"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/providers/fetcher/internal/extract"
)

const (
	requestsAtOnce = 2
	// requestsPerPage bounds the tries spent on broken links and duplicates.
	requestsPerPage = 5
	frontierMax     = 2000
	// contentBytesMax keeps a crawl's result well inside what can be stored.
	contentBytesMax = 8 << 20
	// pageTimeMax keeps one slow link from using up the crawl. The first page has the whole of it.
	pageTimeMax = 30 * time.Second
)

var errSlowDown = errors.New("the site asks for fewer requests")

// visit is one request of a crawl, and then its answer.
type visit struct {
	address *url.URL
	depth   int
	page    webfetch.Page
	err     error
}

// crawl goes breadth first, and takes answers in the order of their links, so that a site always gives the same pages.
type crawl struct {
	query    webcrawl.Query
	site     *site
	reader   Fetcher
	frontier []*visit
	// queued and taken hold the canonical forms of addresses, and taken also the digests of contents.
	queued, taken map[string]bool
	pages         []webcrawl.Page
	contentBytes  int
	stopped       bool
	firstFailure  error
}

// Crawl implements webcrawl.Crawler.
func (f *Fetcher) Crawl(ctx context.Context, _ capabilities.Job, query webcrawl.Query) (webcrawl.Crawl, error) {
	began := time.Now()
	start, err := url.Parse(query.StartURL)
	if err != nil {
		return webcrawl.Crawl{}, unreadable("its address is not valid")
	}
	c := &crawl{query: query, site: newSite(f.client), reader: *f, queued: map[string]bool{}, taken: map[string]bool{}}
	c.reader.client = c.site.politeClient()
	c.enqueue(start, 0)
	for requests := 0; len(c.frontier) > 0 && !c.stopped && ctx.Err() == nil && requests < requestsPerPage*query.MaxPages; {
		visits := c.next(ctx)
		var reading sync.WaitGroup
		for _, each := range visits {
			reading.Go(func() { c.read(ctx, each) })
		}
		reading.Wait()
		for _, each := range visits {
			c.take(each)
		}
		requests += len(visits)
	}
	if len(c.pages) == 0 {
		return webcrawl.Crawl{}, cmp.Or(c.firstFailure, ctx.Err(), unextracted(extract.ErrNoContent))
	}
	return webcrawl.Crawl{Pages: c.pages, Took: time.Since(began)}, nil
}

// next takes the visits to make together, after any pause that the site asks for.
func (c *crawl) next(ctx context.Context) (visits []*visit) {
	count := min(requestsAtOnce, c.query.MaxPages-len(c.pages))
	if delay := c.site.delay(); delay > 0 {
		if !pause(ctx, delay) {
			c.stopped = true
			return nil
		}
		count = 1
	}
	for len(visits) < count && len(c.frontier) > 0 {
		if each := c.frontier[0]; !c.taken[canonicalForm(each.address)] {
			visits = append(visits, each)
		}
		c.frontier = c.frontier[1:]
	}
	return visits
}

// pause does not begin a wait that would outlast the crawl, since the caller pays for the time.
func pause(ctx context.Context, delay time.Duration) bool {
	if deadline, bounded := ctx.Deadline(); bounded && time.Until(deadline) <= delay {
		return false
	}
	return chores.Pause(ctx, delay)
}

func (c *crawl) read(ctx context.Context, each *visit) {
	if each.depth > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pageTimeMax)
		defer cancel()
	}
	if err := c.site.admit(ctx, each.address); err != nil {
		each.err = explain(err)
		return
	}
	markdown := c.query.Format == "markdown"
	each.page, each.err = c.reader.read(ctx, each.address.String(), webfetch.Formats{Markdown: markdown, Text: true, Links: true})
}

func (c *crawl) take(each *visit) {
	if moved, ok := errors.AsType[*extract.MovedError](each.err); ok {
		if target, err := url.Parse(moved.To); err == nil {
			c.enqueue(target, each.depth)
		}
		return
	}
	final, err := url.Parse(each.page.URL)
	if err = cmp.Or(each.err, err); err != nil {
		c.stopped = c.stopped || errors.Is(err, errSlowDown)
		if each.depth == 0 {
			c.firstFailure = err
		}
		return
	}
	c.site.settleAt(final)
	c.add(each.page, final)
	for _, link := range each.page.Links {
		if target, err := url.Parse(link); err == nil && each.depth < c.query.MaxDepth && c.site.mayLinkTo(target) {
			c.enqueue(target, each.depth+1)
		}
	}
}

// add keeps a page unless it is one already kept: by its address, the address that it gives as its own, or its text.
func (c *crawl) add(read webfetch.Page, final *url.URL) {
	digest := sha256.Sum256([]byte(read.Text))
	names := []string{canonicalForm(final), string(digest[:])}
	// Some sites name their front page as every page's own.
	if own, err := url.Parse(read.Canonical); err == nil && own.Host != "" && (len(own.Path) > 1 || len(final.Path) <= 1) {
		names = append(names, canonicalForm(own))
	}
	known := slices.ContainsFunc(names, func(name string) bool { return c.taken[name] })
	for _, name := range names {
		c.taken[name] = true
	}
	if known || read.Text == "" || len(c.pages) == c.query.MaxPages {
		return
	}
	page := c.query.PageOf(read)
	if c.contentBytes += len(page.Content); c.contentBytes <= contentBytesMax || len(c.pages) == 0 {
		c.pages = append(c.pages, page)
	}
	c.stopped = c.stopped || len(c.pages) == c.query.MaxPages || c.contentBytes >= contentBytesMax
}

func (c *crawl) enqueue(address *url.URL, depth int) {
	if name := canonicalForm(address); !c.queued[name] && len(c.frontier) < frontierMax && (depth == 0 || !c.site.knownToForbid(address)) {
		c.queued[name], c.frontier = true, append(c.frontier, &visit{address: address, depth: depth})
	}
}
