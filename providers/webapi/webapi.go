// Package webapi calls an API that the operator has described in the settings. A caller's input only ever becomes
// an escaped piece of the path or the query, or the body, so it cannot reach the host or a header.
package webapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// operatorsStatuses are the refusals that speak of our key, credit or quota and not of the input.
var operatorsStatuses = []int{
	http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusProxyAuthRequired,
	http.StatusRequestTimeout, http.StatusTooManyRequests,
}

// Endpoint implements httpapi.Endpoint.
type Endpoint struct {
	// HTTP must follow no redirect, since the headers are secret.
	HTTP     *http.Client
	Template Template
	Header   http.Header
	// Secrets are removed from whatever the API answers.
	Secrets []string
}

// Check implements httpapi.Endpoint.
func (e Endpoint) Check(input []byte) error {
	_, _, err := e.Template.fill(input)
	return err
}

// Call implements httpapi.Endpoint.
func (e Endpoint) Call(ctx context.Context, input []byte) (json.RawMessage, error) {
	address, payload, err := e.Template.fill(input)
	if err != nil {
		return nil, err
	}
	status, body, err := e.send(ctx, e.Template.method, address, payload)
	secrets := upstream.Secrets(e.Secrets)
	switch {
	case err != nil:
		return nil, capabilities.Lost(err)
	case status/100 == 4 && !slices.Contains(operatorsStatuses, status):
		return nil, capabilities.Rejected(e.refusal(status, body).Error())
	case status/100 != 2:
		return nil, capabilities.Lost(e.refusal(status, body))
	case status == http.StatusNoContent:
		return json.RawMessage("{}"), nil
	case len(body) > capabilities.ResultBytesMax:
		return nil, capabilities.ErrTooLarge
	}
	return resultOf(bytes.TrimSpace(secrets.Scrub(body)), secrets)
}

// Probe requests an address that the operator says is free.
func (e Endpoint) Probe(ctx context.Context, address string) error {
	status, body, err := e.send(ctx, http.MethodGet, address, nil)
	if err == nil && status/100 != 2 {
		return e.refusal(status, body)
	}
	return err
}

func (e Endpoint) refusal(status int, body []byte) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("HTTP %d: the server refused the credentials", status) // Its own words may quote a part of them.
	}
	return fmt.Errorf("HTTP %d: %s", status, upstream.Secrets(e.Secrets).Redact(upstream.Message(body)))
}

func (e Endpoint) send(ctx context.Context, method, address string, payload []byte) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(payload))
	if err != nil {
		return 0, nil, upstream.WithoutURL(err)
	}
	request.Header.Set("Accept", "application/json")
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, e.Header)
	response, err := e.HTTP.Do(request)
	if err != nil {
		return 0, nil, upstream.WithoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, capabilities.ResultBytesMax+1))
	return response.StatusCode, body, err
}

// resultOf passes a JSON object on as it is, and wraps any other JSON or text in one.
func resultOf(body []byte, secrets upstream.Secrets) (json.RawMessage, error) {
	var failure struct {
		Error jsontext.Value `json:"error"`
	}
	upstream.ReadLoosely(body, &failure)
	switch isJSON := jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); {
	case len(body) == 0:
		return nil, capabilities.Lost(errors.New("HTTP 200 with an empty body"))
	case isJSON && upstream.Present(failure.Error) && failure.Error.Kind() != '0': // A number is a margin or a count.
		return nil, capabilities.Lost(fmt.Errorf("an error inside HTTP 200: %s", secrets.Redact(upstream.Message(body))))
	case isJSON && body[0] == '{':
		return body, nil
	case isJSON:
		return slices.Concat([]byte(`{"data":`), body, []byte("}")), nil
	case !utf8.Valid(body):
		return nil, capabilities.Lost(errors.New("HTTP 200 with a body that is neither JSON nor UTF-8 text"))
	}
	return capabilities.Encode(map[string]string{"text": string(body)})
}
