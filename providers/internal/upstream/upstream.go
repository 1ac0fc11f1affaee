// Package upstream sends a provider's HTTP requests, with bounded replies and with its key kept out of them.
//
// Use Ask for JSON that is safe to ask for twice, as a search is. Use Exchange where a failure may have been billed,
// and pass its error to CreateFailed or PollFailed. Send is for a body that is not plain JSON, and Open for a stream.
package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
)

const (
	errorBytesMax = 64 << 10
	jsonBytesMax  = 32 << 20
	// askTimeMax bounds a request that does no long work itself, whatever time its call has.
	askTimeMax = 90 * time.Second
)

var (
	errNotSent  = errors.New("no connection was made")
	jobID       = regexp.MustCompile(`^[\w-][\w.:~-]{0,199}$`)
	outOfCredit = regexp.MustCompile(`(?i)billing_hard_limit|insufficient_quota|credit.balance|not enough credits|exhausted balance|key limit exceeded`)
)

// Server is where a provider is, and its key.
type Server struct {
	HTTP    *http.Client
	BaseURL *url.URL
	APIKey  string
}

// Request is one call to a Server.
type Request struct {
	// Method defaults to POST with a Body, which is sent as JSON, and to GET without.
	Method string
	// Path is joined to the base URL, and must be escaped.
	Path  string
	Query url.Values
	Body  any
	// KeyHeader carries the key. If it is empty the key goes in Authorization, after KeyScheme or "Bearer".
	KeyHeader, KeyScheme string
	// Accept defaults to JSON.
	Accept string
}

// StatusError is a reply other than 2xx.
type StatusError struct {
	Status int
	// Body has no key in it.
	Body []byte
	// Location is where a redirect points.
	Location string
	message  string
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Status, e.message) }

// Words are the server's own, shortened and without the key.
func (e *StatusError) Words() string { return e.message }

// OutOfCredit spots the servers that report the operator's empty account as a 400 or a 403.
func (e *StatusError) OutOfCredit() bool { return outOfCredit.Match(e.Body) }

// StatusOf returns the status of a refusal in err's chain, or 0.
func StatusOf(err error) int {
	if refused, ok := errors.AsType[*StatusError](err); ok {
		return refused.Status
	}
	return 0
}

// NotAccepted reports whether an error proves that the server did no work: it was never reached, or it refused.
func NotAccepted(err error) bool {
	status := StatusOf(err)
	return errors.Is(err, errNotSent) || status/100 == 4 && status != http.StatusRequestTimeout
}

// Open makes a request once, and returns a 2xx reply for the caller to read and close.
func (s Server) Open(ctx context.Context, request Request) (*http.Response, error) {
	var connected atomic.Bool
	wire, err := s.build(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), request)
	var response *http.Response
	if err == nil {
		response, err = s.HTTP.Do(wire)
	}
	switch {
	case err != nil && !connected.Load():
		return nil, fmt.Errorf("%w: %w", errNotSent, WithoutURL(err))
	case err != nil:
		return nil, WithoutURL(err)
	case response.StatusCode/100 == 2:
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, errorBytesMax)) // The status says enough.
	refused := &StatusError{Status: response.StatusCode, Body: s.secrets().Scrub(body), message: s.Redact(Message(body))}
	if target, err := response.Location(); err == nil {
		refused.Location = target.String()
	}
	if refused.Status == http.StatusUnauthorized {
		// Servers quote parts of a rejected key, which Redact could not recognise.
		refused.message = "the server refused api_key"
	}
	return nil, refused
}

// Send is Open that reads up to bytesMax of the body, and one byte more to show that it was longer.
func (s Server) Send(ctx context.Context, request Request, bytesMax int64) (header http.Header, body []byte, err error) {
	response, err := s.Open(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(io.LimitReader(response.Body, bytesMax+1)); err != nil {
		return nil, nil, fmt.Errorf("read the reply: %w", err)
	}
	if int64(len(body)) <= bytesMax {
		body = s.secrets().Scrub(body)
	}
	return response.Header, body, nil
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
	if wire, err = http.NewRequestWithContext(ctx, cmp.Or(request.Method, method), address.String(), bytes.NewReader(payload)); err != nil {
		return nil, err
	}
	wire.Header.Set("Accept", cmp.Or(request.Accept, "application/json"))
	if request.Body != nil {
		wire.Header.Set("Content-Type", "application/json")
	}
	if request.KeyHeader != "" {
		wire.Header.Set(request.KeyHeader, s.APIKey)
	} else if s.APIKey != "" {
		wire.Header.Set("Authorization", cmp.Or(request.KeyScheme, "Bearer")+" "+s.APIKey)
	}
	return wire, nil
}

// Exchange sends a request and decodes its JSON reply. What follows from its error is for the caller to say.
func (s Server) Exchange(ctx context.Context, request Request, reply any) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeMax)
	defer cancel()
	header, body, err := s.Send(ctx, request, jsonBytesMax)
	if err == nil && json.Unmarshal(body, reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		err = errors.New("HTTP 200 with a body that is not the documented JSON")
	}
	return header, err
}

// Ask is Exchange for a request that has been validated and is safe to repeat, so any failure is the operator's trouble.
func (s Server) Ask(ctx context.Context, request Request, reply any) error {
	if _, err := s.Exchange(ctx, request, reply); err != nil {
		return capabilities.Unavailable(err)
	}
	return nil
}

// ValidID reports whether an upstream's name for something can be stored, and put in a path as it is.
func ValidID(id string) bool { return jobID.MatchString(id) }

// CreateFailed says what follows from the failure of a request that starts billed work.
func CreateFailed(err error) error {
	if NotAccepted(err) {
		return capabilities.Unavailable(err)
	}
	return capabilities.Lost(err)
}

// PollFailed says what follows from the failure of a request about a job: it is asked again, unless the job is gone.
func PollFailed(err error) error {
	if status := StatusOf(err); status == http.StatusNotFound || status == http.StatusGone {
		return capabilities.Lost(err)
	}
	return capabilities.Unavailable(err)
}

// WithoutURL drops the address that net/http puts in its errors, which can carry a secret or a caller's query.
func WithoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
