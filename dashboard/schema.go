package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// lineRunesMax is the longest text that is asked for on one line, unless it is an address.
const lineRunesMax = 1000

// inputField is a property of a schema, and the control that asks for it.
type inputField struct {
	Name, Type, Description, Default string
	// Control is line, text, number, choice, choices, lines, messages or json.
	Control  string
	Required bool
	// Choices are JSON values, by how they are shown.
	Choices []choice
}

type choice struct{ Label, JSON string }

type property struct {
	Type        json.RawMessage
	Description string
	Default     json.RawMessage
	Enum        []json.RawMessage
	MaxLength   int
	Items       *property
	Properties  json.RawMessage
	Required    []string
}

func (p property) is(kind string) bool {
	return string(p.Type) == `"`+kind+`"` || string(p.Type) == `["`+kind+`","null"]`
}

func readProperty(schema json.RawMessage) (p property) {
	_ = json.Unmarshal(schema, &p) // What is not understood is asked for as JSON.
	p.Type = bytes.ReplaceAll(p.Type, []byte(" "), nil)
	return p
}

// fieldsOf lists a capability's inputs, the required ones first.
func fieldsOf(description capabilities.Description) (fields []inputField) {
	schema := readProperty(description.InputSchema)
	for _, each := range membersOf(schema.Properties) {
		own := readProperty(each.value)
		field := inputField{
			Name: each.name, Description: own.Description, Default: plainText(own.Default), Required: slices.Contains(schema.Required, each.name),
			Type: strings.NewReplacer(`"`, "", "[", "", "]", "", ",", " or ").Replace(string(own.Type)),
		}
		if each.name == "model" {
			for _, model := range description.Models {
				id, _ := json.Marshal(model.ID) // A string always encodes.
				own.Enum = append(own.Enum, id)
			}
		}
		field.Control, field.Choices = controlOf(each.name, own)
		fields = append(fields, field)
	}
	slices.SortStableFunc(fields, func(a, b inputField) int { return cmp.Compare(fmt.Sprint(b.Required), fmt.Sprint(a.Required)) })
	return fields
}

func controlOf(name string, p property) (control string, choices []choice) {
	values := p.Enum
	switch {
	case p.Enum != nil:
		control = "choice"
	case p.is("boolean"):
		control, values = "choice", []json.RawMessage{[]byte("true"), []byte("false")}
	case p.is("integer") || p.is("number"):
		control = "number"
	case p.is("string") && p.MaxLength > lineRunesMax && !strings.HasSuffix(name, "url"):
		control = "text"
	case p.is("string"):
		control = "line"
	case p.is("array") && p.Items != nil && p.Items.Enum != nil:
		control, values = "choices", p.Items.Enum
	case p.is("array") && p.Items != nil && p.Items.is("string"):
		control = "lines"
	case name == "messages":
		control = "messages"
	default:
		control = "json"
	}
	for _, value := range values {
		choices = append(choices, choice{plainText(value), string(value)})
	}
	return control, choices
}

// inputOf builds an input from a form. It checks only what it must to make JSON, and leaves the rest to the schema.
func inputOf(fields []inputField, form url.Values) ([]byte, error) {
	input := map[string]any{}
	for _, field := range fields {
		name := "input." + field.Name
		text := strings.TrimSpace(strings.ReplaceAll(form.Get(name), "\r\n", "\n"))
		switch control := field.Control; {
		case text == "":
		case control == "line" || control == "text":
			input[field.Name] = text
		case control == "lines":
			input[field.Name] = strings.FieldsFunc(text, func(character rune) bool { return character == '\n' })
		case control == "messages" && (text[0] != '[' || !json.Valid([]byte(text))):
			input[field.Name] = []map[string]string{{"role": "user", "content": text}}
		default:
			if control == "choices" {
				text = "[" + strings.Join(form[name], ",") + "]"
			}
			if !json.Valid([]byte(text)) && control == "number" {
				return nil, refusal.Invalid(name, "must be a number, in digits")
			} else if !json.Valid([]byte(text)) {
				return nil, refusal.Invalid(name, `must be JSON, such as {"a": 1}, [1, 2] or "text" in quotes`)
			}
			input[field.Name] = json.RawMessage(text)
		}
	}
	return json.Marshal(input)
}
