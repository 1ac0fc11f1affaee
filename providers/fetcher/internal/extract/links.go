package extract

import (
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

const (
	linkBytesMax = 8 << 10
	// allLinksBytesMax stops a long base and many short links from multiplying into gigabytes.
	allLinksBytesMax = 8 << 20
)

var (
	addressAttributes = map[string]string{"a": "href", "area": "href", "img": "src"}
	addressSpaces     = strings.NewReplacer("\n", "", "\r", "", "\t", "", " ", "%20")
)

// resolveLinks makes the document's links and images absolute, and returns its web links in order, each once.
// Scripts, inline data and addresses over the bounds lose their attribute.
func resolveLinks(document *html.Node, address *url.URL) []string {
	if tag := dom.FindFirstNode(document, func(node *html.Node) bool { return isElement(node, "base") }); tag != nil {
		if declared := resolve(address, dom.GetAttributeOr(tag, "href", "")); declared != nil {
			address = declared
		}
	}
	var links []string
	seen, budget := map[string]bool{}, allLinksBytesMax
	for node := range document.Descendants() {
		name := addressAttributes[dom.NodeName(node)]
		written, present := dom.GetAttribute(node, name)
		if !present {
			continue
		}
		removeAttribute(node, name)
		if budget <= 0 {
			continue
		}
		target := resolve(address, written)
		if target == nil {
			continue
		}
		absolute := target.String()
		budget -= len(absolute)
		node.Attr = append(node.Attr, html.Attribute{Key: name, Val: absolute})

		// A fragment is a place on a page, so the list leaves it out, and with it the page's links to its own parts.
		link, _, _ := strings.Cut(absolute, "#")
		if name == "href" && target.Scheme != "mailto" && !strings.HasPrefix(written, "#") && !seen[link] {
			seen[link] = true
			links = append(links, link)
		}
	}
	return links
}

func resolve(base *url.URL, written string) *url.URL {
	written = addressSpaces.Replace(strings.TrimSpace(written))
	target, err := base.Parse(written)
	if err != nil || len(target.String()) > linkBytesMax {
		return nil
	}
	if web := target.Scheme == "http" || target.Scheme == "https"; web && target.Host != "" || target.Scheme == "mailto" {
		return target
	}
	return nil
}
