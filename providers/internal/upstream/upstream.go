// Package upstream sends a provider's HTTP requests, with bounded replies and with its key kept out of errors.
package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	errorBytesMax   = 64 << 10
	jsonBytesMax    = 4 << 20
	messageRunesMax = 500
)

// Server is where a provider is, and its key.
type Server struct {
	HTTP    *http.Client
	BaseURL *url.URL
	APIKey  string
}

// Request is one call to a Server.
type Request struct {
	// Path is joined to the base URL.
	Path  string
	Query url.Values
	// Body, if not nil, is posted as JSON. Otherwise the request is a GET.
	Body any
	// KeyHeader carries the key. If it is empty, the key is a bearer token.
	KeyHeader string
}

// StatusError is a reply other than 2xx.
type StatusError struct {
	Status  int
	message string
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Status, e.message) }

// Send makes a request once. It reads up to bytesMax of a 2xx body and one byte more, to show that it was longer.
func (s Server) Send(ctx context.Context, request Request, bytesMax int64) (status int, body []byte, err error) {
	wire, err := s.build(ctx, request)
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	response, err := s.HTTP.Do(wire)
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		bytesMax = errorBytesMax
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, bytesMax+1)); err != nil {
		return 0, nil, fmt.Errorf("read the reply: %w", err)
	}
	return response.StatusCode, body, nil
}

func (s Server) build(ctx context.Context, request Request) (wire *http.Request, err error) {
	address := s.BaseURL.JoinPath(request.Path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+request.Query.Encode(), "&")
	method, payload := http.MethodGet, []byte(nil)
	if request.Body != nil {
		method = http.MethodPost
		if payload, err = json.Marshal(request.Body); err != nil {
			return nil, err
		}
	}
	if wire, err = http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(payload)); err != nil {
		return nil, err
	}
	wire.Header.Set("Accept", "application/json")
	if request.Body != nil {
		wire.Header.Set("Content-Type", "application/json")
	}
	if request.KeyHeader != "" {
		wire.Header.Set(request.KeyHeader, s.APIKey)
	} else if s.APIKey != "" {
		wire.Header.Set("Authorization", "Bearer "+s.APIKey)
	}
	return wire, nil
}

// Ask sends a request that has already been validated, so that any failure is the operator's trouble,
// and decodes its JSON reply.
func (s Server) Ask(ctx context.Context, request Request, reply any) error {
	status, body, err := s.Send(ctx, request, jsonBytesMax)
	switch {
	case err != nil:
	case status/100 != 2:
		err = s.Refused(status, string(body))
	case json.Unmarshal(body, reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil:
		err = errors.New("HTTP 200 with a body that is not the documented JSON")
	default:
		return nil
	}
	return capabilities.Unavailable(err)
}

// Refused describes a reply other than 2xx, for the log.
func (s Server) Refused(status int, message string) error {
	if status == http.StatusUnauthorized {
		// Servers quote parts of a rejected key, which Redact could not recognise.
		message = "the server refused api_key"
	}
	return &StatusError{status, s.Redact(message)}
}

// Redact shortens an upstream's words and removes the key from them.
func (s Server) Redact(message string) string {
	if s.APIKey != "" {
		message = strings.ReplaceAll(message, s.APIKey, "[redacted]")
	}
	return fmt.Sprintf("%.*s", messageRunesMax, strictjson.StorableText(message))
}

// withoutURL drops the address that net/http puts in its errors, which can carry a secret or a caller's query.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
