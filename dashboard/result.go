package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/internal/clip"
)

const (
	// shownRunesMax keeps a page light. The API has the whole result.
	shownRunesMax       = 100_000
	cellRunesMax        = 300
	rowsMax, columnsMax = 200, 10
)

type objectMember struct {
	name  string
	value json.RawMessage
}

// membersOf reads a JSON object in its own order. Anything else has no members.
func membersOf(object json.RawMessage) (members []objectMember) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var each objectMember
		name, err := decoder.Token()
		if each.name, _ = name.(string); err != nil || decoder.Decode(&each.value) != nil {
			break
		}
		members = append(members, each)
	}
	return members
}

// plainText is a string without its quotes, and any other value as it is.
func plainText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func indented(value any) string {
	var text bytes.Buffer
	compact, _ := encode(value) // It was read from JSON, or is ours.
	// Indenting multiplies the size of deep JSON, so a large value stays compact.
	if len(compact) > shownRunesMax || json.Indent(&text, compact, "", "  ") != nil {
		return clip.Runes(string(compact), shownRunesMax)
	}
	return clip.Runes(text.String(), shownRunesMax)
}

// rendering is a result made readable by its shape, whatever capability it is from. All of it stays text.
type rendering struct {
	Files   []file
	Text    string
	Columns []string
	Rows    [][]cell
}

type file struct {
	Path string
	// Kind is image, video, or empty for one that is only downloaded.
	Kind string
}

type cell struct {
	Text   string
	IsLink bool
}

var fileKinds = map[string]string{".png": "image", ".jpg": "image", ".gif": "image", ".webp": "image", ".avif": "image", ".mp4": "video", ".webm": "video", ".mov": "video"}

func renderResult(result json.RawMessage, publicURL string) (shown rendering) {
	var known struct {
		Markdown, Text string
		Files          []string `json:"result_urls"`
		Choices        []struct{ Message struct{ Content string } }
	}
	_ = json.Unmarshal(result, &known) // A field of another type is just not shown this way.
	for _, address := range known.Files {
		if name, ours := strings.CutPrefix(address, publicURL+media.Path); ours {
			shown.Files = append(shown.Files, file{media.Path + url.PathEscape(name), fileKinds[path.Ext(name)]})
		}
	}
	if len(known.Choices) > 0 {
		known.Text = known.Choices[0].Message.Content
	}
	if shown.Text = clip.Runes(cmp.Or(known.Markdown, known.Text), shownRunesMax); shown.Text != "" {
		return shown
	}
	for _, each := range membersOf(result) {
		var rows []json.RawMessage
		if json.Unmarshal(each.value, &rows) == nil && len(rows) > 0 && shown.Columns == nil {
			shown.tabulate(rows[:min(len(rows), rowsMax)])
		}
	}
	return shown
}

func (r *rendering) tabulate(rows []json.RawMessage) {
	for _, each := range membersOf(rows[0]) {
		if len(r.Columns) < columnsMax {
			r.Columns = append(r.Columns, each.name)
		}
	}
	for _, row := range rows {
		cells := make([]cell, len(r.Columns))
		for _, each := range membersOf(row) {
			if at, text := slices.Index(r.Columns, each.name), plainText(each.value); at >= 0 {
				cells[at] = cell{clip.Runes(text, cellRunesMax), len(text) <= cellRunesMax && (strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://"))}
			}
		}
		r.Rows = append(r.Rows, cells)
	}
}
