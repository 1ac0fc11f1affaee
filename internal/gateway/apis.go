package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/httpapi"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/providers/webapi"
)

const (
	apiTimeoutSec = 60
	apiCategory   = "api"
)

var (
	apiID      = regexp.MustCompile(`^[a-z][a-z0-9_.-]{0,63}$`)
	apiMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	// bareVariable is one written as a shell would take it, which the settings do not expand.
	bareVariable = regexp.MustCompile(`(^|[ =/])\$[A-Z][A-Z0-9_]{2,}($|[&/])`)
)

func (p *providers) addAPI(api config.API) error {
	method := strings.ToUpper(cmp.Or(api.Method.Value, http.MethodGet))
	switch {
	case !api.ID.IsSet() || !api.Description.IsSet() || !api.Price.IsSet() || !api.URL.IsSet():
		return api.Errorf("needs id, description, price and url")
	case !apiID.MatchString(api.ID.Value):
		return api.ID.Errorf("must be up to 64 lower-case letters, digits, dots, dashes or underscores, such as weather.now.v1")
	case !slices.Contains(apiMethods, method):
		return api.Method.Errorf("must be one of %s", strings.Join(apiMethods, ", "))
	}
	endpoint, err := p.endpointOf(api, method)
	if err != nil {
		return err
	}
	schema, schemaErr := inputSchemaOf(api, endpoint.Template.Fields())
	price, priceErr := perUnit(api.Price)
	if err := cmp.Or(schemaErr, priceErr, checkSchema(api.OutputSchema), checkBounds(api.Place, api.MaxConcurrency, api.TimeoutSec)); err != nil {
		return err
	}
	// No provider's name has a colon.
	id, name := api.ID.Value, "api:"+api.ID.Value
	p.capacity[name] = cmp.Or(api.MaxConcurrency, concurrencyDefault)
	p.apis = append(p.apis, httpapi.New(capabilities.Description{
		ID: id, Name: cmp.Or(api.Name.Value, id), Description: api.Description.Value, Category: cmp.Or(api.Category.Value, apiCategory),
		InputSchema: schema, OutputSchema: api.OutputSchema.Value, Limits: capabilities.Limits{TimeoutSec: cmp.Or(api.TimeoutSec, apiTimeoutSec)},
	}, p.prices.of(id, price), capabilities.Named[httpapi.Endpoint]{Name: name, Provider: endpoint, StartsJobs: method != http.MethodGet}))

	check := probe{"api " + id, "its settings are sound; it has no check_url, so it was not contacted", func(context.Context) error { return nil }}
	if api.CheckURL.IsSet() {
		_, err = webAddress(api.CheckURL)
		check.shows, check.run = "check_url answers with its headers", func(ctx context.Context) error { return endpoint.Probe(ctx, api.CheckURL.Value) }
	}
	p.probes = append(p.probes, check)
	return err
}

func (p *providers) endpointOf(api config.API, method string) (endpoint webapi.Endpoint, err error) {
	endpoint = webapi.Endpoint{HTTP: p.policy.Trusted(), Header: http.Header{}}
	if endpoint.Template, err = webapi.ParseTemplate(method, api.URL.Value); err != nil {
		return endpoint, api.URL.Errorf("%w", err)
	}
	if bareVariable.MatchString(api.URL.Value) {
		return endpoint, api.URL.Errorf("has a variable without braces: write it as ${NAME}")
	}
	secrets := slices.Concat(api.URL.Expanded, api.CheckURL.Expanded, endpoint.Template.Keys())
	for _, header := range api.Headers {
		name, value := http.CanonicalHeaderKey(header.Name.Value), header.Value.Value
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || value == "" || bareVariable.MatchString(value) {
			return endpoint, header.Name.Errorf("must be a header's name with a value on one line, and any variable written as ${NAME}")
		}
		endpoint.Header.Set(name, value)
		if secrets = append(secrets, header.Value.Expanded...); webapi.NamesSecret(name) {
			secrets = append(secrets, value[strings.LastIndex(value, " ")+1:]) // What follows any scheme, such as Bearer.
		}
	}
	endpoint.Secrets = slices.DeleteFunc(secrets, func(value string) bool { return strings.Contains(value, "://") })
	return endpoint, nil
}

// inputSchemaOf requires the placeholders, and refuses fields that the schema does not list unless it says otherwise.
func inputSchemaOf(api config.API, placeholders []string) ([]byte, error) {
	if err := checkSchema(api.InputSchema); err != nil {
		return nil, err
	}
	schema := map[string]any{"type": "object", "additionalProperties": false}
	_ = json.Unmarshal(api.InputSchema.Value, &schema) // It is an object, or empty.
	properties, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	if schema["type"] != "object" {
		return nil, api.InputSchema.Errorf("must be of type object")
	}
	if properties == nil && api.InputSchema.Value != nil && schema["additionalProperties"] == false && len(schema) > 2 {
		return nil, api.InputSchema.Errorf("must list its fields under properties")
	}
	if properties == nil {
		properties = map[string]any{}
	}
	for _, name := range placeholders {
		if properties[name] == nil {
			properties[name] = map[string]any{"type": "string"}
		}
		if !slices.Contains(required, any(name)) {
			required = append(required, name)
		}
	}
	for _, name := range required {
		if properties[fmt.Sprint(name)] == nil && schema["additionalProperties"] == false {
			return nil, api.InputSchema.Errorf("requires %q, which is not among its properties", name)
		}
	}
	if schema["properties"] = properties; required != nil {
		schema["required"] = required
	}
	return json.Marshal(schema)
}

func checkSchema(setting config.JSON) error {
	if setting.Value == nil {
		return nil
	}
	if _, err := strictjson.Compile(setting.Value); err != nil {
		return setting.Errorf("is not a JSON Schema: %w", err)
	}
	return nil
}
