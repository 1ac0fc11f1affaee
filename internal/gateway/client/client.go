// Package client calls a gateway over HTTP as an agent would: one idempotency key, retried until the call ends.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/chores"
)

const (
	requestTimeMax = time.Minute
	// callTimeMax covers the longest wait in the queue followed by the longest run.
	callTimeMax   = 130 * time.Minute
	replyBytesMax = 32 << 20
	failuresMax   = 4
	// outageFailuresMax lets a call that is known to exist outlast a restart of the gateway.
	outageFailuresMax = 120
	retryPause        = time.Second
)

// Client is a gateway's address and an agent key.
type Client struct{ URL, Key string }

// Request is the body of a call.
type Request struct {
	Endpoint  string          `json:"endpoint"`
	Input     json.RawMessage `json:"input"`
	MaxCharge string          `json:"max_charge,omitempty"`
}

// Invocation is a call as the gateway reports it.
type Invocation struct {
	ID      string          `json:"id"`
	Status  string          `json:"status"`
	Result  json.RawMessage `json:"result"`
	Error   *Refusal        `json:"error"`
	Billing struct {
		Reserved string `json:"reserved_amount"`
		Charged  string `json:"charged_amount"`
		Released string `json:"released_amount"`
		Status   string `json:"status"`
	} `json:"billing"`
	// Whole is the reply as it came.
	Whole json.RawMessage `json:"-"`
}

// MarshalJSON gives the reply as it came.
func (i Invocation) MarshalJSON() ([]byte, error) { return i.Whole, nil }

// LedgerLine is one posting of a wallet.
type LedgerLine struct {
	Type           string `json:"type"`
	Amount         string `json:"amount"`
	AvailableAfter string `json:"available_after"`
	HeldAfter      string `json:"held_after"`
	InvocationID   string `json:"invocation_id,omitempty"`
	TransferID     string `json:"transfer_id,omitempty"`
	DepositID      string `json:"deposit_id,omitempty"`
}

// Refusal is an error that the gateway sent.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

// Invoke makes a call and returns it once it has ended. It waits by replaying the request, so a lost reply
// or a restarted gateway never leads to a second charge.
func (c Client) Invoke(ctx context.Context, idempotencyKey string, request Request) (Invocation, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Invocation{}, fmt.Errorf("the input is not valid JSON: %w", errors.Unwrap(err))
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeMax)
	defer cancel()
	header := http.Header{"Idempotency-Key": {idempotencyKey}, "Prefer": {"wait=30"}, "Content-Type": {"application/json"}}
	for failures := 0; ; {
		var call Invocation
		status, err := c.send(ctx, http.MethodPost, "/invocations", header, body, &call.Whole)
		if err == nil {
			err = json.Unmarshal(call.Whole, &call)
		}
		refused, answered := errors.AsType[*Refusal](err)
		switch {
		case err == nil && status != http.StatusAccepted:
			return call, nil
		case err == nil:
			failures = 0
			continue
		case answered && refused.Code != "service_unavailable":
			return call, err
		}
		if failures++; failures == failuresMax && call.ID == "" || failures == outageFailuresMax || !chores.Pause(ctx, retryPause) {
			return call, fmt.Errorf("%w; the call may exist, so try again with --idempotency-key %s", err, idempotencyKey)
		}
	}
}

// Ledger returns the wallet's latest postings, newest first.
func (c Client) Ledger(ctx context.Context) ([]LedgerLine, error) {
	var page struct {
		Items []LedgerLine `json:"items"`
	}
	_, err := c.send(ctx, http.MethodGet, "/wallet/ledger", http.Header{}, nil, &page)
	return page.Items, err
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// refusal returns nil unless the reply is an error object.
func (r reply) refusal() error {
	var refused Refusal
	if json.Unmarshal(r.body, &refused) != nil {
		return fmt.Errorf("the answer was HTTP %d with something other than JSON: is AGENTPAY_URL a gateway?", r.status)
	}
	if refused.Code != "" {
		return &refused
	}
	return nil
}

func (c Client) send(ctx context.Context, method, path string, header http.Header, body []byte, into any) (status int, err error) {
	got, err := c.exchange(ctx, method, path, header, body)
	if err == nil {
		err = got.refusal()
	}
	if err != nil {
		return 0, err
	}
	return got.status, json.Unmarshal(got.body, into)
}

func (c Client) exchange(ctx context.Context, method, path string, header http.Header, body []byte) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeMax)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+"/agent/v1"+path, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header = header.Clone()
	request.Header.Set("Authorization", "Bearer "+c.Key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, replyBytesMax))
	return reply{response.StatusCode, response.Header, text}, err
}
