// Package extract turns a downloaded document into markdown, text and links.
package extract

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// ErrNoContent is the error of a page with nothing to read.
var ErrNoContent = errors.New("it has no content (a page that needs JavaScript looks like this)")

// Document is a reply as it came from the site.
type Document struct {
	URL         *url.URL
	ContentType string
	Body        []byte
}

type kind int

const (
	unsupported kind = iota
	undeclared
	htmlPage
	plainText
	jsonText
	xmlText
)

func kindOf(contentType string) kind {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch media = strings.TrimSpace(media); {
	case media == "" || media == "application/octet-stream":
		return undeclared
	case media == "text/html" || media == "application/xhtml+xml":
		return htmlPage
	case strings.HasPrefix(media, "image/"):
		return unsupported
	case strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json"):
		return jsonText
	case strings.HasSuffix(media, "/xml") || strings.HasSuffix(media, "+xml"):
		return xmlText
	case strings.HasPrefix(media, "text/"):
		return plainText
	default:
		return unsupported
	}
}

// Supports reports whether a body of this type is worth downloading.
func Supports(contentType string) bool { return kindOf(contentType) != unsupported }

// Page extracts the wanted formats. Its errors continue the sentence "the page cannot be read:".
func Page(document Document, formats webfetch.Formats) (webfetch.Page, error) {
	kind := kindOf(document.ContentType)
	if kind == undeclared {
		sniffed := http.DetectContentType(document.Body)
		if kind = kindOf(sniffed); kind == undeclared || kind == unsupported {
			return webfetch.Page{}, fmt.Errorf("it looks like %s; only HTML, plain text, JSON and XML can be fetched", sniffed)
		}
	}
	text := strictjson.StorableText(decode(document.Body, document.ContentType, kind))
	if strings.TrimSpace(text) == "" {
		return webfetch.Page{}, ErrNoContent
	}

	page := webfetch.Page{Text: text, Markdown: text}
	switch kind {
	case htmlPage:
		var err error
		if page, err = fromHTML(text, document.URL, formats); err != nil {
			return webfetch.Page{}, err
		}
	case jsonText:
		page.Markdown = fenced("json", text)
	case xmlText:
		page.Markdown = fenced("xml", text)
	}
	page.URL = document.URL.String()
	return page.Only(formats), nil
}

// fenced wraps text in a code block whose fence is longer than any run of backticks inside it.
func fenced(language, text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSpace(text) + "\n" + fence
}
