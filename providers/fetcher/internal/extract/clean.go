package extract

import (
	"regexp"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// noscriptBytesMin tells a page written for readers without scripts from a plea to turn them on.
const noscriptBytesMin = 200

var (
	neverContent = []string{
		"head", "script", "style", "template", "svg", "iframe", "object", "canvas", "nav", "dialog", "select", "input", "textarea",
	}
	furnitureRoles = []string{"navigation", "banner", "contentinfo", "search", "dialog"}
	furnitureNames = regexp.MustCompile(`(?i)(^|\s)(nav(header|footer|bar|igation)?|breadcrumbs?|sidebar|footer|comments|related|` +
		`ads?|advert(isement)?|share|social|newsletter|cookie-(banner|notice|consent))(\s|$)`)
	hiddenStyle = regexp.MustCompile(`(?i)display\s*:\s*none|visibility\s*:\s*hidden`)
)

// dropFurniture removes what is not a page's content, and returns the element that holds the rest.
func dropFurniture(document *html.Node) *html.Node {
	for _, node := range dom.FindAllNodes(document, isFurniture) {
		dom.RemoveNode(node)
	}
	// What only looks like furniture stays if it is most of the page: a thread is all "comments".
	sizes := map[*html.Node]int{}
	whole := textSizes(document, sizes)
	dropSuspects(document, false, func(node *html.Node) bool {
		return sizes[node]*2 > whole && (node.DataAtom != atom.Noscript || sizes[node] >= noscriptBytesMin)
	})
	if main := dom.FindFirstNode(document, isMain); main != nil && innerText(main) != "" {
		return main
	}
	return document
}

func isMain(node *html.Node) bool {
	return node.DataAtom == atom.Main || dom.GetAttributeOr(node, "role", "") == "main"
}

func isFurniture(node *html.Node) bool {
	if node.Type != html.ElementNode || node.DataAtom == atom.Html || node.DataAtom == atom.Body {
		return false
	}
	if how, hidden := dom.GetAttribute(node, "hidden"); hidden {
		if how != "until-found" {
			return true
		}
		removeAttribute(node, "hidden")
	}
	if node.DataAtom == atom.Button {
		// An accordion puts its headings' words in buttons.
		rename(node, atom.Span)
		return !dom.NameIsHeading(dom.NodeName(node.Parent))
	}
	return slices.Contains(neverContent, node.Data) || slices.Contains(furnitureRoles, dom.GetAttributeOr(node, "role", "")) ||
		hiddenStyle.MatchString(dom.GetAttributeOr(node, "style", ""))
}

func dropSuspects(parent *html.Node, inContent bool, spare func(*html.Node) bool) {
	for _, node := range dom.AllChildElements(parent) {
		if isSuspect(node, inContent) && !spare(node) {
			dom.RemoveNode(node)
			continue
		}
		if node.DataAtom == atom.Noscript {
			rename(node, atom.Div)
		}
		dropSuspects(node, inContent || isMain(node) || node.DataAtom == atom.Article || node.DataAtom == atom.Section, spare)
	}
}

func isSuspect(node *html.Node, inContent bool) bool {
	switch node.DataAtom {
	case atom.Noscript:
		return true
	case atom.Header, atom.Footer, atom.Aside:
		// Inside the content these hold its heading and its notes. Outside it they belong to the site.
		return !inContent
	case atom.Div, atom.Ul, atom.Ol, atom.Table:
		// Sites also give these names to the wrapper of a whole layout.
		return furnitureNames.MatchString(dom.GetAttributeOr(node, "class", "")+" "+dom.GetAttributeOr(node, "id", "")) &&
			!contains(node, atom.Main, atom.H1)
	default:
		return false
	}
}

// textSizes records the bytes of text under each element.
func textSizes(node *html.Node, sizes map[*html.Node]int) (size int) {
	if node.Type == html.TextNode {
		return len(strings.TrimSpace(node.Data))
	}
	for child := range node.ChildNodes() {
		size += textSizes(child, sizes)
	}
	sizes[node] = size
	return size
}
