package extract

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"codeberg.org/readeck/go-readability/v2/render"
	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"

	"github.com/agentpay/agentpay/capabilities/webfetch"
)

const (
	// tagsMax bounds the memory of the parsed tree.
	tagsMax = 300_000
	// scoredTagsMax bounds readability, whose time grows faster than the page. A larger page is converted whole.
	scoredTagsMax = 30_000
	// articleShareMin is the percentage of the page's text that readability must keep to be believed.
	// It is made for articles, and on an index or a reference page it keeps one block and drops the rest.
	articleShareMin = 50
)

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
	page.Text = innerText(content)
	if tags <= scoredTagsMax {
		parser := readability.NewParser()
		parser.KeepClasses = true // They name the language of a code block.
		article, err := parser.ParseDocument(document, address)
		if err == nil && article.Node != nil {
			if text := innerText(article.Node); len(text)*100 >= len(page.Text)*articleShareMin {
				content, page.Text = article.Node, text
			}
		}
	}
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
	return string(converted), err
}
