package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	envPrefix    = "AGENTPAY_"
	fileBytesMax = 8 << 20
	mergeKey     = "<<"
	mergesMax    = 16
)

var variable = regexp.MustCompile(`\$\{([^}]*)\}`)

// Environment looks up a variable, as os.LookupEnv does.
type Environment func(name string) (string, bool)

// Load reads the file at path, if path is not empty, over the defaults, and then the environment over both.
func Load(path string, environment Environment) (Settings, error) {
	if path == "" {
		return Parse("", nil, environment)
	}
	file, err := os.Open(path)
	if err != nil {
		return Settings{}, fmt.Errorf("read the settings (name the file with --config): %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, fileBytesMax+1))
	if err != nil {
		return Settings{}, fmt.Errorf("read the settings: %w", err)
	}
	if len(text) > fileBytesMax {
		return Settings{}, fmt.Errorf("%s is over %d bytes: is it the settings file?", path, fileBytesMax)
	}
	return Parse(path, text, environment)
}

// Parse is Load for text already read. Errors call it name.
func Parse(name string, text []byte, environment Environment) (Settings, error) {
	settings := Defaults()
	target := reflect.ValueOf(&settings).Elem()
	documents := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	if err := documents.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return settings, fmt.Errorf(`%s: %w (use plain spaces, not tabs or non-breaking ones; remove any code fence; quote "${VAR}" inside {} or [])`, name, err)
	}
	if err := documents.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		return settings, fmt.Errorf("%s has more than one YAML document: remove the --- between them", name)
	}
	for _, root := range document.Content {
		if err := (reader{name, environment}).read(root, "", target); err != nil {
			return settings, err
		}
	}
	for name, field := range fieldsOf(target) {
		variable := envPrefix + strings.ToUpper(name)
		if value, _ := environment(variable); value != "" && isScalar(field) {
			if err := setScalar(field, value, Place{variable, name}); err != nil {
				return settings, err
			}
		}
	}
	return settings, nil
}

// reader fills Settings from YAML nodes. The library's own decoder cannot both expand variables after parsing,
// which keeps a secret's characters from being read as YAML, and still refuse unknown keys.
type reader struct {
	file        string
	environment Environment
}

func (r reader) place(node *yaml.Node, setting string) Place {
	if setting == "" {
		setting = "the file"
	}
	return Place{fmt.Sprintf("%s line %d", r.file, node.Line), setting}
}

func (r reader) read(node *yaml.Node, setting string, target reflect.Value) error {
	place := r.place(node, setting)
	if node.Alias != nil {
		node = node.Alias
	}
	switch {
	case isNull(node) && isScalar(target):
		return place.Errorf("has no value: give it one, or remove it")
	case isNull(node):
		return nil
	case isScalar(target):
		if node.Kind != yaml.ScalarNode {
			return place.Errorf("must be a single value, not a list or a section")
		}
		value, err := r.expand(node.Value, place)
		if err != nil {
			return err
		}
		return setScalar(target, value, place)
	case target.Kind() == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return place.Errorf("must be a list: put its items in [ ], or one to a line after a dash")
		}
		target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			name := fmt.Sprintf("%s[%d]", setting, i)
			if isNull(item) {
				return r.place(item, name).Errorf("is empty: fill it in or remove its dash")
			}
			if err := r.read(item, name, target.Index(i)); err != nil {
				return err
			}
		}
		return nil
	default:
		return r.readSection(node, setting, target, 0)
	}
}

func (r reader) readSection(node *yaml.Node, setting string, target reflect.Value, merges int) error {
	if node.Kind != yaml.MappingNode || merges > mergesMax {
		return r.place(node, setting).Errorf("must be a section of `name: value` lines, with a space after each colon")
	}
	// Merged values go in first, wherever the merge is written, so that the section's own override them.
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == mergeKey && pair[1].Alias != nil {
			if err := r.readSection(pair[1].Alias, setting, target, merges+1); err != nil {
				return err
			}
		}
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		name := strings.TrimPrefix(setting+"."+key.Value, ".")
		if seen[key.Value] {
			return r.place(key, name).Errorf("is set twice: keep one")
		}
		seen[key.Value] = true
		if key.Value == mergeKey && value.Alias != nil {
			continue
		}
		if err := r.readEntry(key, value, name, target); err != nil {
			return err
		}
	}
	if target.Kind() == reflect.Struct {
		setPlace(target, r.place(node, setting))
	}
	return nil
}

func (r reader) readEntry(key, value *yaml.Node, name string, section reflect.Value) error {
	if section.Kind() == reflect.Map {
		entry := reflect.New(section.Type().Elem()).Elem()
		if err := r.read(value, name, entry); err != nil {
			return err
		}
		setPlace(entry, r.place(key, name))
		if section.IsNil() {
			section.Set(reflect.MakeMap(section.Type()))
		}
		section.SetMapIndex(reflect.ValueOf(key.Value), entry)
		return nil
	}
	fields := fieldsOf(section)
	field, known := fields[key.Value]
	if !known {
		return r.place(key, name).Errorf("is not a setting (known here: %s)", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
	return r.read(value, name, field)
}

func (r reader) expand(text string, place Place) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		value, _ := r.environment(name)
		// An empty value is refused too: an empty database_url would quietly select the embedded database.
		if value == "" {
			err = place.Errorf("needs the environment variable %s, which is not set: export it", name)
		}
		return value
	})
	return expanded, err
}

func setScalar(target reflect.Value, value string, place Place) error {
	value = strings.TrimSpace(value)
	if target.Kind() != reflect.Int {
		target.Set(reflect.ValueOf(Text{place, value}))
		return nil
	}
	number, err := strconv.ParseInt(value, 10, 32)
	if err != nil || number < 1 {
		return place.Errorf("must be a whole number from 1 to 2147483647, in digits only, not %.40q", value)
	}
	target.SetInt(number)
	return nil
}

func setPlace(section reflect.Value, place Place) {
	if field := section.FieldByName("Place"); field.IsValid() {
		field.Set(reflect.ValueOf(place))
	}
}

func fieldsOf(section reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range section.Fields() {
		if name := field.Tag.Get("yaml"); name != "" {
			fields[name] = value
		}
	}
	return fields
}

func isScalar(target reflect.Value) bool {
	return target.Kind() == reflect.Int || target.Type() == reflect.TypeFor[Text]()
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }
