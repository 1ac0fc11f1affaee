package discovery

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"
	"go.yaml.in/yaml/v3"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/rest"
	"github.com/agentpay/agentpay/capabilities/chat"
)

// Routes returns the part of the OpenAPI document that is the same on every gateway.
func Routes() (document map[string]any, err error) {
	for _, name := range []string{"agent", "doors", "schemas"} {
		text, _ := files.ReadFile("texts/openapi-" + name + ".yaml") // It is in the binary.
		var part object
		if err := yaml.Unmarshal(text, &part); err != nil {
			return nil, fmt.Errorf("read openapi-%s.yaml: %w", name, err)
		}
		document = merged(document, part)
	}
	return document, nil
}

func merged(into, from object) object {
	if into == nil {
		return from
	}
	for name, value := range from {
		old, isObject := into[name].(object)
		if addition, is := value.(object); is && isObject {
			value = merged(old, addition)
		}
		into[name] = value
	}
	return into
}

func reference(name string) object { return object{"$ref": "#/components/schemas/" + name} }

// openAPI adds this gateway's address, and the schemas of what it sells.
func (d door) openAPI(c echo.Context) error {
	document, err := Routes()
	if err != nil {
		return err
	}
	schemas, paths := object{}, object{}
	var calls, results []any
	for _, tool := range d.sold() {
		id := tool.Sold.ID
		schemas[id+".input"] = standalone(tool.Input, id+".input")
		calls = append(calls, object{
			"title": tool.Name, "description": tool.Description, "type": "object", "required": []string{"endpoint"},
			"properties": object{"endpoint": object{"const": id}, "input": reference(id + ".input")},
		})
		if tool.Output != nil {
			schemas[id+".result"], results = standalone(tool.Output, id+".result"), append(results, reference(id+".result"))
		}
		if id == chat.ID {
			schemas["ChatRequest"] = object{"properties": standalone(tool.Sold.WideSchema, "ChatRequest")["properties"]}
		}
		route, has := rest.RouteOf(tool.Name)
		if route.Schema != "" {
			schemas[route.Schema] = reference(id + ".input")
		}
		if has && tool.Payable {
			paths[route.Path] = object{strings.ToLower(route.Method): object{"x-payment-info": object{
				"protocols": []string{"x402"}, "price": object{"mode": "fixed", "currency": "USD", "amount": tool.Sold.AskedByX402()},
			}}}
		}
	}
	if calls != nil {
		anything := object{"title": "A result with no schema", "type": strings.Fields("object array string number boolean null")}
		schemas["CallRequest"], schemas["Result"] = object{"oneOf": calls}, object{"anyOf": append(results, anything)}
	}
	return wire.Answer(c, http.StatusOK, merged(document, object{
		"info": object{"version": d.Version}, "servers": []any{object{"url": d.PublicURL}}, "paths": paths, "components": object{"schemas": schemas},
	}))
}

// standalone points a schema's references to itself at its place in the document.
func standalone(schema []byte, name string) (read object) {
	_ = json.Unmarshal(ownReference.ReplaceAll(schema, []byte(`"$$ref":"#/components/schemas/`+name)), &read) // The catalogue has compiled it.
	delete(read, "$schema")
	return read
}

var ownReference = regexp.MustCompile(`"\$ref"\s*:\s*"#`)
