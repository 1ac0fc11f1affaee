package extract

import (
	"net/url"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// articleProseMin is the least prose that makes an article of a page that is mostly links.
	articleProseMin = 500
	// clutterShareMin is the percentage of what readability drops that must be links and fragments.
	clutterShareMin = 60
	// droppedBytesMin keeps a short "see also", which is not worth the risk of dropping.
	droppedBytesMin = 300
)

// mainContent narrows a page to its article, if readability finds one by dropping clutter.
//
// Readability is made for news. On a manual it picks the largest table and drops the paragraphs that explain it,
// and on an index it keeps one block of links. Losing content is worse than keeping a teaser, so in those
// cases the whole page stands.
func mainContent(page *html.Node, address *url.URL) *html.Node {
	parser := readability.NewParser()
	parser.KeepClasses = true // They name the language of a code block.
	found, err := parser.ParseDocument(page, address)
	if err != nil || found.Node == nil {
		return page
	}
	whole, kept := measure(page, false), measure(found.Node, false)
	isArticle := kept.prose >= articleProseMin || kept.prose*2 >= whole.all()
	dropped := whole.all() - kept.all()
	if isArticle && dropped >= droppedBytesMin && (whole.clutter-kept.clutter)*100 > dropped*clutterShareMin {
		return found.Node
	}
	return page
}

// bulk counts the bytes of text in paragraphs, code and tables, and those in links and everything else.
type bulk struct{ prose, clutter int }

func (b bulk) all() int { return b.prose + b.clutter }

func measure(node *html.Node, inProse bool) (total bulk) {
	switch node.DataAtom {
	case atom.P, atom.Pre, atom.Td, atom.Dd:
		inProse = true
	case atom.A:
		inProse = false
	}
	if node.Type == html.TextNode && inProse {
		total.prose = len(strings.TrimSpace(node.Data))
	} else if node.Type == html.TextNode {
		total.clutter = len(strings.TrimSpace(node.Data))
	}
	for child := range node.ChildNodes() {
		part := measure(child, inProse)
		total.prose, total.clutter = total.prose+part.prose, total.clutter+part.clutter
	}
	return total
}
