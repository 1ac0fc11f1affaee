package extract

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"codeberg.org/readeck/go-readability/v2/render"
	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/agentpay/agentpay/capabilities/webfetch"
)

const (
	// tagsMax bounds the memory of the parsed tree.
	tagsMax = 300_000
	// scoredTagsMax bounds readability, whose time grows faster than the page. A larger page is converted whole.
	scoredTagsMax = 30_000
)

// breakRuns are what the paragraphs inside a table's cell become.
var breakRuns = regexp.MustCompile(`(<br />){2,}`)

func fromHTML(source string, address *url.URL, formats webfetch.Formats) (webfetch.Page, error) {
	tags := strings.Count(source, "<")
	if tags > tagsMax {
		return webfetch.Page{}, fmt.Errorf("it has more than %d tags", tagsMax)
	}
	document, err := html.ParseWithOptions(strings.NewReader(source), html.ParseOptionEnableScripting(false))
	if err != nil {
		return webfetch.Page{}, errors.New("its HTML is nested too deeply")
	}
	page := webfetch.Page{Title: title(document), Links: resolveLinks(document, address)}
	tame(document, 0)
	content := dropFurniture(document)
	if tags <= scoredTagsMax {
		content = mainContent(content, address)
	}
	page.Text = innerText(content)
	if page.Text == "" && (!formats.Links || len(page.Links) == 0) {
		return webfetch.Page{}, errNoContent
	}
	if formats.Markdown {
		if page.Markdown, err = markdown(content); err != nil {
			return webfetch.Page{}, errors.New("it could not be converted to markdown; ask for text")
		}
	}
	return page, nil
}

func title(document *html.Node) string {
	for _, name := range []string{"title", "h1"} {
		node := dom.FindFirstNode(document, func(node *html.Node) bool { return isElement(node, name) && node.Namespace == "" })
		if node == nil {
			continue
		}
		if words := strings.Fields(dom.CollectText(node)); len(words) > 0 {
			return strings.Join(words, " ")
		}
	}
	return ""
}

func innerText(node *html.Node) string { return strings.TrimSpace(render.InnerText(node)) }

func markdown(content *html.Node) (string, error) {
	flattenCode(content)
	converted, err := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
		),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(
			table.WithHeaderPromotion(true),
			table.WithSkipEmptyRows(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
		),
	)).ConvertNode(content)
	return breakRuns.ReplaceAllString(string(converted), "<br />"), err
}

// flattenCode removes emphasis inside code blocks, where the converter would put spaces around it.
func flattenCode(content *html.Node) {
	inCode := func(node *html.Node) bool {
		for ancestor := range node.Ancestors() {
			if isElement(ancestor, "pre") {
				return true
			}
		}
		return false
	}
	for node := range content.Descendants() {
		if slices.Contains([]string{"em", "i", "strong", "b"}, dom.NodeName(node)) && inCode(node) {
			node.DataAtom, node.Data = atom.Span, "span"
		}
	}
}
