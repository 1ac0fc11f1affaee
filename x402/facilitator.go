package x402

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
)

const (
	verifyTimeMax   = 15 * time.Second
	answerBytesMax  = 256 << 10
	quotedBytesMax  = 200
	evmReasonPrefix = "invalid_exact_evm_"
)

// SettleTimeMax is how long Settle waits for an answer.
const SettleTimeMax = 30 * time.Second

// ErrNotSent marks a request that cannot have reached the facilitator.
var ErrNotSent = errors.New("the request was not sent")

// Facilitator is a service that checks authorizations and submits them. Nothing that it says proves a payment.
type Facilitator struct {
	HTTP *http.Client
	URL  *url.URL
	// Key is set for Coinbase's hosted facilitator.
	Key *CDPKey
}

// Answer is a facilitator's verdict.
type Answer struct {
	OK     bool
	Reason Reason
	// Transaction is zero unless the facilitator named one.
	Transaction common.Hash
}

// Reason is why a facilitator said no. The set is open, and spellings differ.
type Reason string

// Fault is whose doing a Reason is.
type Fault int

// The faults. A reason that is not known is FaultUnclear.
const (
	// FaultUnclear covers pending and failed transactions and spent nonces: only the chain can tell.
	FaultUnclear Fault = iota
	// FaultPayer is a payer without the funds, a good signature or a clean address.
	FaultPayer
	// FaultTime is an authorization outside its time.
	FaultTime
	// FaultOperator is the seller's settings or request, or the facilitator's own trouble.
	FaultOperator
)

var faults = map[Fault][]string{
	FaultPayer: {
		"insufficient_funds", "insufficient_balance", "payload_signature", "signature", "signature_format",
		"non_canonical_signature", "payload_missing_signature", "payload_undeployed_smart_wallet",
		"smart_wallet_deployment_failed", "eip6492_factory_not_allowed", "payload_authorization_from_address_kyt",
	},
	FaultTime: {"payload_authorization_valid_after", "payload_authorization_valid_before", "payment_expired"},
	// The amount, the payee and the envelope are here because Meets has checked them, and the seller writes the request.
	FaultOperator: {
		"missing_eip712_domain", "token_name_mismatch", "token_version_mismatch", "eip3009_not_supported",
		"invalid_payment_requirements", "payload_authorization_to_address_kyt",
		"invalid_payload", "invalid_scheme", "unsupported_scheme", "invalid_network", "network_mismatch", "invalid_x402_version",
		"payload_authorization_value", "payload_authorization_value_mismatch", "payload_authorization_value_too_low",
		"authorization_value", "required_amount", "payload_recipient_mismatch", "recipient_mismatch",
		"unexpected_verify_error", "failed_to_check_nonce", "failed_to_get_balance",
	},
}

// Fault classifies the reason.
func (r Reason) Fault() Fault {
	for fault, reasons := range faults {
		if slices.Contains(reasons, strings.TrimPrefix(string(r), evmReasonPrefix)) {
			return fault
		}
	}
	return FaultUnclear
}

// Verify asks whether a payment would settle now. It reserves nothing. An error means that no verdict came.
func (f Facilitator) Verify(ctx context.Context, payment Payment, terms Terms) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeMax)
	defer cancel()
	return f.ask(ctx, "verify", payment, terms)
}

// Settle asks for a payment to be submitted. Unless its error is ErrNotSent, any outcome may have moved the money.
func (f Facilitator) Settle(ctx context.Context, payment Payment, terms Terms) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, SettleTimeMax)
	defer cancel()
	return f.ask(ctx, "settle", payment, terms)
}

func (f Facilitator) ask(ctx context.Context, action string, payment Payment, terms Terms) (Answer, error) {
	request, err := json.Marshal(map[string]any{
		"x402Version": payment.Version, "paymentPayload": payment.wire(terms), "paymentRequirements": terms.requirements(payment.Version),
	})
	if err != nil {
		return Answer{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	status, body, err := f.send(ctx, http.MethodPost, action, request)
	if err != nil {
		return Answer{}, err
	}
	var reply struct {
		IsValid, Success                        *bool
		InvalidReason, ErrorReason, Transaction string
	}
	unreadable := json.Unmarshal(body, &reply)
	verdict, reason := reply.IsValid, reply.InvalidReason
	if action == "settle" {
		verdict, reason = reply.Success, reply.ErrorReason
	}
	// Any other status is about the seller's account or the facilitator's health, whatever its body says.
	if unreadable != nil || verdict == nil || status != http.StatusOK && status != http.StatusBadRequest {
		return Answer{}, noVerdict(action, status, body)
	}
	answer := Answer{OK: *verdict, Reason: Reason(plain(reason))}
	_ = answer.Transaction.UnmarshalText([]byte(reply.Transaction)) // It is only a hint, and stays zero if malformed.
	return answer, nil
}

// Supports checks that the facilitator takes exact payments on a network in a version.
func (f Facilitator) Supports(ctx context.Context, network Network, version Version) error {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeMax)
	defer cancel()
	status, body, err := f.send(ctx, http.MethodGet, "supported", nil)
	if err != nil {
		return err
	}
	type kind struct {
		X402Version     Version
		Scheme, Network string
	}
	var reply struct{ Kinds []kind }
	if json.Unmarshal(body, &reply) != nil || status != http.StatusOK {
		return noVerdict("supported", status, body)
	}
	if !slices.Contains(reply.Kinds, kind{version, schemeExact, network.ID(version)}) {
		return fmt.Errorf("the facilitator does not list exact payments on %s in x402 version %d", network.ID(version), version)
	}
	return nil
}

func (f Facilitator) send(ctx context.Context, method, action string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, f.URL.JoinPath(action).String(), bytes.NewReader(body))
	if err == nil && f.Key != nil {
		err = f.Key.authorize(request, time.Now())
	}
	if err != nil {
		return 0, nil, fmt.Errorf("%w: %w", ErrNotSent, withoutURL(err))
	}
	request.Header.Set("Content-Type", jsonType)
	response, err := f.HTTP.Do(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return 0, nil, fmt.Errorf("%w: %w", ErrNotSent, failed)
	}
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		reply, err = io.ReadAll(io.LimitReader(response.Body, answerBytesMax))
	}
	if err != nil {
		return 0, nil, fmt.Errorf("ask the facilitator's /%s: %w", action, withoutURL(err))
	}
	return response.StatusCode, reply, nil
}

func noVerdict(action string, status int, body []byte) error {
	if status == http.StatusUnauthorized {
		body = []byte("it refused the key") // Its own words may quote the token.
	}
	return fmt.Errorf("the facilitator's /%s gave HTTP %d and no verdict: %s", action, status, plain(string(body)))
}

// plain makes an outside service's words short and safe to store or log.
func plain(text string) string {
	return strings.Map(func(character rune) rune {
		if character < ' ' || character > '~' {
			return '?'
		}
		return character
	}, cut(text, quotedBytesMax))
}

// withoutURL drops the address that net/http puts in its errors. A node's URL often holds a key.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
