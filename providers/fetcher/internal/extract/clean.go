package extract

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// Markdown repeats a prefix on each line for every level of list or quotation, and fills a table to a full
	// grid. These bounds keep a small page from becoming an enormous one.
	indentLevelsMax = 12
	cellSpanMax     = 20
	tableCellsMax   = 200_000
)

var (
	neverContent = []string{
		"head", "script", "style", "noscript", "template", "svg", "iframe", "object", "canvas",
		"nav", "dialog", "button", "select", "input", "textarea",
	}
	furnitureRoles = []string{"navigation", "banner", "contentinfo", "search", "dialog"}
	furnitureNames = regexp.MustCompile(`(?i)(^|\s)(nav(header|footer|bar|igation)?|breadcrumbs?|sidebar|footer|comments|related|` +
		`ads?|advert(isement)?|share|social|newsletter|cookie-(banner|notice|consent))(\s|$)`)
	hiddenStyle = regexp.MustCompile(`(?i)display\s*:\s*none|visibility\s*:\s*hidden`)
)

// dropFurniture removes what is never a page's content, and returns the element that holds the rest.
func dropFurniture(document *html.Node) *html.Node {
	for _, node := range dom.FindAllNodes(document, isFurniture) {
		dom.RemoveNode(node)
	}
	main := dom.FindFirstNode(document, func(node *html.Node) bool {
		return isElement(node, "main") || dom.GetAttributeOr(node, "role", "") == "main"
	})
	if main != nil && innerText(main) != "" {
		return main
	}
	return document
}

func isFurniture(node *html.Node) bool {
	if node.Type != html.ElementNode || node.DataAtom == atom.Html || node.DataAtom == atom.Body {
		return false
	}
	if _, hidden := dom.GetAttribute(node, "hidden"); hidden {
		return true
	}
	switch node.DataAtom {
	case atom.Header, atom.Footer, atom.Aside:
		// Inside the content these hold its heading and its notes. Outside it they belong to the site.
		for ancestor := range node.Ancestors() {
			if ancestor.DataAtom == atom.Main || ancestor.DataAtom == atom.Article || ancestor.DataAtom == atom.Section {
				return false
			}
		}
		return true
	case atom.Div, atom.Ul, atom.Ol, atom.Table:
		if furnitureNames.MatchString(dom.GetAttributeOr(node, "class", "") + " " + dom.GetAttributeOr(node, "id", "")) {
			// Sites also give these names to the wrapper of a whole layout.
			return dom.FindFirstNode(node, func(inner *html.Node) bool { return inner.DataAtom == atom.Main || inner.DataAtom == atom.H1 }) == nil
		}
	}
	return slices.Contains(neverContent, node.Data) || slices.Contains(furnitureRoles, dom.GetAttributeOr(node, "role", "")) ||
		hiddenStyle.MatchString(dom.GetAttributeOr(node, "style", ""))
}

// tame applies the bounds above. The parser has already limited the depth of this recursion.
func tame(node *html.Node, level int) {
	switch node.DataAtom {
	case atom.Blockquote, atom.Ul, atom.Ol, atom.Table:
		if level++; level > indentLevelsMax || node.DataAtom == atom.Table && gridCells(node) > tableCellsMax {
			node.DataAtom, node.Data = atom.Div, "div"
		}
	}
	for child := range node.ChildNodes() {
		tame(child, level)
	}
}

// gridCells is at least the size of the grid that a table fills. It drops the spans that are out of bounds.
func gridCells(table *html.Node) int {
	rows, widest, spilled := 0, 0, 0
	for row := range table.Descendants() {
		if row.DataAtom != atom.Tr {
			continue
		}
		width := 0
		for cell := range row.ChildNodes() {
			if cell.Type != html.ElementNode {
				continue
			}
			across, down := span(cell, "colspan"), span(cell, "rowspan")
			width += across
			spilled += across * (down - 1)
		}
		rows, widest = rows+1, max(widest, width)
	}
	return (rows + cellSpanMax) * (widest + spilled/max(rows, 1))
}

func span(cell *html.Node, name string) int {
	count, err := strconv.Atoi(dom.GetAttributeOr(cell, name, "1"))
	if err != nil || count < 1 || count > cellSpanMax {
		removeAttribute(cell, name)
		return 1
	}
	return count
}

func isElement(node *html.Node, name string) bool {
	return node.Type == html.ElementNode && node.Data == name
}

func removeAttribute(node *html.Node, name string) {
	node.Attr = slices.DeleteFunc(node.Attr, func(attribute html.Attribute) bool { return attribute.Key == name })
}
