package webapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/internal/refusal"
)

const addressBytesMax, jumbleBytesMin = 8 << 10, 16

var (
	placeholder = regexp.MustCompile(`\{([A-Za-z_][\w-]*)\}`)
	secretName  = regexp.MustCompile(`(?i)auth|key|token|secret|passw|signature|cookie|credential|app_?id`)
	// templateParts splits an address into its origin, its path and its query.
	templateParts = regexp.MustCompile(`^(https?://[^/?#{}\s]+)(/[^?#\s]*)?(?:\?([^#\s]*))?$`)
	// climbs finds a step out of a folder, which some servers take even when its slashes are escaped.
	climbs = regexp.MustCompile(`(^|[/\\])\.\.?([/\\;]|$)`)
)

// Template is a method and an address, in whose path and query {name} stands for an input's field.
// The other fields go in the query of a GET or a DELETE, and otherwise in a JSON body.
type Template struct {
	method, origin, path, query string
	// fixed are the names in the operator's own query, which no field may repeat.
	fixed url.Values
}

// ParseTemplate checks an address. Its errors continue a sentence, and do not repeat the address, which may hold a key.
func ParseTemplate(method, address string) (Template, error) {
	parts := templateParts.FindStringSubmatch(address)
	sample := placeholder.ReplaceAllString(address, "x")
	if _, err := url.Parse(sample); parts == nil || err != nil || strings.ContainsAny(sample, "{}") {
		return Template{}, errors.New("must be a URL that begins with http:// or https://, with {name} only after its host, and no space or #")
	}
	fixed, err := url.ParseQuery(parts[3])
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(fixed)), placeholder.MatchString) {
		return Template{}, errors.New("must have a query of name=value pairs joined by &, with {name} only in the values")
	}
	return Template{method, parts[1], parts[2], parts[3], fixed}, nil
}

// Fields lists the placeholders.
func (t Template) Fields() (names []string) {
	for _, found := range placeholder.FindAllStringSubmatch(t.path+t.query, -1) {
		names = append(names, found[1])
	}
	return names
}

// Keys lists the parts of the address that look like one: a password, a value with a telling name, or any long jumble.
func (t Template) Keys() (keys []string) {
	for name, values := range t.fixed {
		for _, value := range values {
			if !placeholder.MatchString(value) && (NamesSecret(name) || jumble(value)) {
				keys = append(keys, value)
			}
		}
	}
	if origin, err := url.Parse(t.origin); err == nil && origin.User != nil {
		password, _ := origin.User.Password()
		keys = append(keys, cmp.Or(password, origin.User.Username()))
	}
	return append(keys, slices.DeleteFunc(strings.Split(t.path, "/"), func(step string) bool { return !jumble(step) })...)
}

// NamesSecret reports whether a header or a parameter is called as those that carry a key are.
func NamesSecret(name string) bool { return secretName.MatchString(name) }

func jumble(text string) bool {
	return len(text) >= jumbleBytesMin && strings.ContainsAny(text, "0123456789")
}

func (t Template) fill(input []byte) (address string, body []byte, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(input, &fields); err != nil {
		return "", nil, refusal.Invalid("input", "must be a JSON object")
	}
	path, pathErr := substitute(t.path, fields, escapeStep)
	query, queryErr := substitute(t.query, fields, func(text string) (string, bool) { return url.QueryEscape(text), true })
	if err := cmp.Or(pathErr, queryErr); err != nil {
		return "", nil, err
	}
	for _, name := range t.Fields() {
		delete(fields, name)
	}
	if t.method == http.MethodGet || t.method == http.MethodDelete {
		query, err = t.extend(query, fields)
	} else {
		body, err = json.Marshal(fields)
	}
	if address = strings.TrimSuffix(t.origin+path+"?"+query, "?"); err == nil && len(address) > addressBytesMax {
		err = refusal.Invalid("input", "makes an address of more than %d bytes: shorten it", addressBytesMax)
	}
	return address, body, err
}

func escapeStep(text string) (string, bool) {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), text != "" && !climbs.MatchString(text)
}

func substitute(template string, fields map[string]json.RawMessage, escape func(string) (string, bool)) (filled string, err error) {
	filled = placeholder.ReplaceAllStringFunc(template, func(found string) string {
		name := strings.Trim(found, "{}")
		text, scalar := textOf(fields[name])
		escaped, fits := escape(text)
		if !scalar || !fits {
			err = refusal.Invalid("input."+name, "goes in an address, so it must be a string, a number or a boolean, and in a path cannot be empty or have . or .. as a step")
		}
		return escaped
	})
	return filled, err
}

// extend adds fields to a query. A list repeats its name, and null leaves it out.
func (t Template) extend(query string, fields map[string]json.RawMessage) (string, error) {
	added := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fmt.Sprintf("input.%.80s", name)
		for fixed := range t.fixed {
			// Servers commonly read KEY and key[] as key.
			if base, _, _ := strings.Cut(name, "["); strings.EqualFold(strings.TrimSpace(base), fixed) {
				return "", refusal.Invalid(field, "is set by the operator: leave it out")
			}
		}
		var values []json.RawMessage
		if json.Unmarshal(fields[name], &values) != nil {
			values = []json.RawMessage{fields[name]}
		}
		for _, value := range values {
			text, scalar := textOf(value)
			if !scalar {
				return "", refusal.Invalid(field, "goes in a query, so it must be a string, a number, a boolean or a list of those")
			}
			added.Add(name, text)
		}
	}
	return strings.Trim(query+"&"+added.Encode(), "&"), nil
}

func textOf(value json.RawMessage) (text string, scalar bool) {
	if len(value) == 0 || strings.ContainsRune("{[n", rune(value[0])) {
		return "", false
	}
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, true
}
