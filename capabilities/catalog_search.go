package capabilities

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agentpay/agentpay/internal/refusal"
)

const queryBytesMax = 2000

var (
	// fillerWords would match nearly everything in a query written as a sentence.
	fillerWords = strings.Fields(`a an and are as at be by can could do for from have help how i in is it like me my
		need of on or please some that the this to use want we what with would you`)
)

// Search lists capabilities that match any word of the query, best first. Both filters may be empty.
func (c *Catalog) Search(query, category string) ([]Description, error) {
	if categories := c.Categories(); category != "" && !slices.Contains(categories, category) {
		return nil, refusal.Invalid("category", "must be one of %s, or be left out", strings.Join(categories, ", "))
	}
	if len(query) > queryBytesMax {
		return nil, refusal.Invalid("query", "is longer than %d bytes: use a few keywords", queryBytesMax)
	}
	phrase := strings.ToLower(strings.TrimSpace(query))
	words := keywords(phrase)
	var found []Description
	scores := map[string]int{}
	for _, entry := range c.current.Load().entries {
		listed := entry.Description
		if listed.UnavailableReason == EndpointDisabled || category != "" && listed.Category != category {
			continue
		}
		if scores[listed.ID] = score(listed, phrase, words); scores[listed.ID] > 0 || len(words) == 0 {
			found = append(found, listed)
		}
	}
	slices.SortStableFunc(found, func(a, b Description) int { return scores[b.ID] - scores[a.ID] })
	return found, nil
}

// Categories lists those in use.
func (c *Catalog) Categories() (categories []string) {
	for _, entry := range c.current.Load().entries {
		if category := entry.Description.Category; !slices.Contains(categories, category) {
			categories = append(categories, category)
		}
	}
	return categories
}

func keywords(phrase string) []string {
	var words []string
	for word := range strings.FieldsSeq(phrase) {
		word = strings.TrimFunc(word, unicode.IsPunct)
		if word != "" && !slices.Contains(fillerWords, word) && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// score counts the words found. The whole phrase outranks any count, and the exact id outranks that.
func score(listed Description, phrase string, words []string) int {
	text := strings.ToLower(strings.Join([]string{listed.ID, listed.Name, listed.Description, listed.Category}, "\n"))
	points := 0
	for _, word := range words {
		if strings.Contains(text, word) {
			points++
		}
	}
	if strings.Contains(text, phrase) {
		points += len(words)
	}
	if phrase == listed.ID {
		points++
	}
	return points
}
