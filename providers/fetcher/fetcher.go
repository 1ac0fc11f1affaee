// Package fetcher is the built-in provider of web.fetch.v1 and web.crawl.v1. It reads pages itself and runs no JavaScript.
package fetcher

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/providers/fetcher/internal/extract"
)

const (
	// pageBytesMax applies after decompression.
	pageBytesMax = 10 << 20
	// refreshesMax bounds the redirects made by a meta tag.
	refreshesMax = 3
	robotName    = "AgentPay"
	userAgent    = "Mozilla/5.0 (compatible; " + robotName + "/1)"
	accept       = "text/html,application/xhtml+xml,text/*;q=0.9,application/json;q=0.9,*/*;q=0.1"
)

// Fetcher implements webfetch.Fetcher and webcrawl.Crawler.
type Fetcher struct {
	client *http.Client
	// extracting bounds the pages being parsed, each of which takes a core and many times its size in memory.
	extracting chan struct{}
}

// New returns a Fetcher. Callers choose the URLs, so client must be the guarded one.
func New(client *http.Client) *Fetcher {
	return &Fetcher{client: client, extracting: make(chan struct{}, runtime.NumCPU())}
}

// Fetch reads one page, following redirects. Ctx bounds the whole of it.
func (f *Fetcher) Fetch(ctx context.Context, _ capabilities.Job, address string, formats webfetch.Formats) (webfetch.Page, error) {
	for refreshes := 0; ; refreshes++ {
		page, err := f.read(ctx, address, formats)
		moved, ok := errors.AsType[*extract.MovedError](err)
		if !ok || refreshes == refreshesMax {
			return page, err
		}
		address = moved.To
	}
}

func (f *Fetcher) read(ctx context.Context, address string, formats webfetch.Formats) (webfetch.Page, error) {
	document, err := f.download(ctx, address)
	if err != nil {
		return webfetch.Page{}, err
	}
	select {
	case f.extracting <- struct{}{}:
	case <-ctx.Done():
		return webfetch.Page{}, ctx.Err()
	}
	// Parsing cannot be interrupted, so it runs aside and the call keeps its deadline.
	var page webfetch.Page
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- unreadable("it could not be parsed").Because(fmt.Errorf("panic: %v", cause))
			}
			<-f.extracting
		}()
		var err error
		if page, err = extract.Page(document, formats); err != nil {
			err = unextracted(err)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return page, err
	case <-ctx.Done():
		return webfetch.Page{}, ctx.Err()
	}
}

// unextracted leaves a page with no content to the next provider, which may run its JavaScript.
func unextracted(err error) error {
	refused := unreadable("%v", err)
	if _, moved := errors.AsType[*extract.MovedError](err); moved {
		return refused.Because(err)
	}
	if errors.Is(err, extract.ErrNoContent) {
		return capabilities.Mark(refused, capabilities.ErrTryAgain)
	}
	return refused
}

func (f *Fetcher) download(ctx context.Context, address string) (extract.Document, error) {
	var none extract.Document
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return none, unreadable("its address is not valid")
	}
	// People paste addresses with spaces in the query, which net/http would send as they are.
	request.URL.RawQuery = strings.ReplaceAll(request.URL.RawQuery, " ", "%20")
	request.Header.Set("User-Agent", userAgent)
	request.Header.Set("Accept", accept)
	response, err := f.client.Do(request)
	if err != nil {
		return none, explain(err)
	}
	defer func() { _ = response.Body.Close() }()

	contentType := response.Header.Get("Content-Type")
	// The transport has already undone gzip, the only encoding that it asks for, and removed this header.
	encoding := strings.ToLower(response.Header.Get("Content-Encoding"))
	switch {
	case response.StatusCode == http.StatusServiceUnavailable:
		return none, siteDown(errSlowDown, "it answered HTTP 503")
	case response.StatusCode == http.StatusTooManyRequests:
		return none, unreadable("the site answered HTTP 429 Too Many Requests").Because(errSlowDown)
	case response.StatusCode >= http.StatusInternalServerError:
		return none, siteDown(nil, "it answered HTTP %d", response.StatusCode)
	case response.StatusCode >= http.StatusMultipleChoices:
		return none, unreadable("the site answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case !extract.Supports(contentType):
		return none, unreadable("its type is %.80q; only HTML, plain text, JSON and XML can be fetched", contentType)
	case encoding != "" && encoding != "identity":
		return none, unreadable("it is compressed with %.40q, which was not asked for", encoding)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, pageBytesMax+1))
	if err != nil {
		return none, siteDown(err, "its reply broke off")
	}
	if len(body) > pageBytesMax {
		return none, unreadable("it is larger than %d MiB", pageBytesMax>>20)
	}
	final := *response.Request.URL
	final.User = nil
	return extract.Document{URL: &final, ContentType: contentType, Body: body}, nil
}

// explain words a failed request without the addresses that it resolved to, which describe the operator's network.
func explain(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	for _, refused := range []error{egress.ErrBlocked, egress.ErrOffline, egress.ErrRedirects, egress.ErrScheme, errDisallowed, errOffSite} {
		if errors.Is(err, refused) {
			return unreadable("%v", refused)
		}
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return unreadable("its host is unknown; check the spelling")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unreadable("the site's certificate is not valid")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return unreadable("the site does not speak https on that port; try http://")
	}
	return siteDown(err, "it could not be reached")
}

func unreadable(why string, args ...any) *refusal.Error {
	return refusal.New(refusal.FetchFailed, "the page cannot be read: %s. Nothing was charged", fmt.Sprintf(why, args...))
}

func siteDown(cause error, why string, args ...any) error {
	refused := refusal.New(refusal.ProviderUnavailable,
		"the site is unavailable: %s. Nothing was charged; try again later with a new Idempotency-Key", fmt.Sprintf(why, args...))
	return capabilities.Mark(refused.Because(cause), capabilities.ErrSite)
}
