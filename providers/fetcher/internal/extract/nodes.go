package extract

import (
	"slices"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func contains(node *html.Node, names ...atom.Atom) bool {
	for inner := range node.Descendants() {
		if slices.Contains(names, inner.DataAtom) {
			return true
		}
	}
	return false
}

func rename(node *html.Node, name atom.Atom) { node.DataAtom, node.Data = name, name.String() }

func isElement(node *html.Node, name string) bool {
	return node.Type == html.ElementNode && node.Data == name
}

func removeAttribute(node *html.Node, name string) {
	node.Attr = slices.DeleteFunc(node.Attr, func(attribute html.Attribute) bool { return attribute.Key == name })
}
