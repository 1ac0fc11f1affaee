package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	envPrefix    = "AGENTPAY_"
	fileBytesMax = 8 << 20
)

// misplacedSpace finds a no-break space in a line's indent or after its first key, and not in a value or a comment.
var misplacedSpace = regexp.MustCompile(`^[ \-]*(\{?[\w.]+:)? *\x{a0}`)

// Environment looks up a variable, as os.LookupEnv does.
type Environment func(name string) (string, bool)

// Load reads the file at path, if path is not empty, over the defaults, and then the environment over both.
func Load(path string, environment Environment) (Settings, error) {
	if path == "" {
		return Parse("", nil, environment)
	}
	text, err := readFile(path)
	if err != nil {
		return Settings{}, fmt.Errorf("read the settings (name the file with --config): %w", err)
	}
	settings, err := Parse(path, text, environment)
	for i := range settings.Providers {
		if provider := &settings.Providers[i]; err == nil && provider.ModelsFile.IsSet() {
			err = provider.addModelsFile(filepath.Dir(path), environment)
		}
	}
	for name, source := range settings.Threat.Sources {
		isWord := source.Value == "off" || source.Value == "false" || source.Value == "default"
		if !isWord && !strings.Contains(source.Value, "://") && !filepath.IsAbs(source.Value) {
			// A file is named from the settings' folder, so that every command finds the same one.
			source.Value, _ = filepath.Abs(filepath.Join(filepath.Dir(path), source.Value))
			settings.Threat.Sources[name] = source
		}
	}
	return settings, err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, fileBytesMax+1))
	if err == nil && len(text) > fileBytesMax {
		err = fmt.Errorf("%s is over %d bytes: is it the right file?", path, fileBytesMax)
	}
	return text, err
}

// addModelsFile adds the file's models, apart from those that the settings list themselves.
func (p *Provider) addModelsFile(folder string, environment Environment) error {
	path := p.ModelsFile.Value
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	text, err := readFile(path)
	if err != nil {
		return p.ModelsFile.Errorf("cannot be read (`agentpay models import` writes one): %w", err)
	}
	var file struct {
		Models []Model `yaml:"models"`
	}
	err = decode(path, text, environment, reflect.ValueOf(&file).Elem())
	p.Models = append(p.Models, slices.DeleteFunc(file.Models, func(model Model) bool {
		return slices.ContainsFunc(p.Models, func(own Model) bool { return own.ID.Value == model.ID.Value })
	})...)
	return err
}

// Parse is Load for text already read, and reads no other file. Errors call it name.
func Parse(name string, text []byte, environment Environment) (Settings, error) {
	settings := Defaults()
	target := reflect.ValueOf(&settings).Elem()
	if err := decode(name, text, environment, target); err != nil {
		return settings, err
	}
	for name, field := range fieldsOf(target) {
		variable := envPrefix + strings.ToUpper(name)
		if value, _ := environment(variable); value != "" && isScalar(field) {
			if err := setScalar(field, Text{Place: Place{variable, name}, Value: value}); err != nil {
				return settings, err
			}
		}
	}
	return settings, nil
}

// decode explains a failure by a fault of pasting if there is one, since YAML misreads those far from where they are.
func decode(name string, text []byte, environment Environment, target reflect.Value) error {
	err := decodeDocument(name, text, environment, target)
	if err == nil {
		return nil
	}
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasPrefix(strings.TrimLeft(line, "\ufeff "), "```") {
			return fmt.Errorf("%s line %d is a Markdown code fence: remove it", name, i+1)
		} else if misplacedSpace.MatchString(line) {
			return fmt.Errorf("%s line %d has a no-break space, which YAML takes for text: type a plain space there", name, i+1)
		}
	}
	return err
}

func decodeDocument(name string, text []byte, environment Environment, target reflect.Value) error {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	if err := documents.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf(`%s: %w (indent with spaces, not tabs; quote "${VAR}" and "{name}" inside {} or [])`, name, err)
	}
	if err := documents.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		return fmt.Errorf("%s has more than one YAML document: remove the --- between them", name)
	}
	for _, root := range document.Content {
		if err := (reader{name, environment}).read(root, "", target); err != nil {
			return err
		}
	}
	return nil
}
