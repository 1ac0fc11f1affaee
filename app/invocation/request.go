package invocation

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
)

// Request asks for one call.
type Request struct {
	Caller   account.Caller
	Endpoint string
	// Input is a JSON object that has passed strictjson.Normalize.
	Input []byte
	// MaxCharge, if set, bounds the hold and the charge.
	MaxCharge      *money.Money
	IdempotencyKey string
	// RequestID is the door's id for this request. It must be new, since it is what tells a replay from the original.
	RequestID string
	// X402, if set, pays for the call in place of the wallet.
	X402 *X402
	// Wide checks the input against the capability's WideSchema.
	Wide bool

	attached bool
}

// application is a request with all that can be worked out before taking the account's lock.
type application struct {
	Request
	offer       capabilities.Offer
	description string
	// These wait until the key and any replay have been checked: a replay is answered even after its
	// capability, model or price has gone.
	unknownEndpoint, unpriced error
}

func (s *Service) apply(request Request) application {
	applied := application{Request: request}
	entry, err := s.config.Catalog.For(request.Caller.AccountID).Find(request.Endpoint)
	if applied.unknownEndpoint = err; err != nil {
		return applied
	}
	if request.X402 != nil {
		applied.description, applied.unpriced = entry.Description.Description, s.checkPayable(request.Endpoint, *request.X402)
	}
	if applied.unpriced == nil {
		price := entry.Price
		if request.Wide {
			price = entry.PriceWide
		}
		if applied.offer, applied.unpriced = price(request.Input); entry.Description.Tool != "" {
			applied.unpriced = capabilities.Citing(applied.unpriced, request.RequestID)
		}
	}
	if request.X402 != nil && applied.offer.ByX402 != nil {
		applied.offer = *applied.offer.ByX402
	}
	if request.X402 != nil && applied.unpriced == nil && applied.offer.Most.IsZero() {
		applied.unpriced = refusal.Invalid("Payment-Method", "cannot be x402 for a call that is free: leave it and any payment header out")
	}
	return applied
}

// needs names what judging the application reads, and any earlier call that it would repeat.
func (a application) needs(request store.Request) store.Needs {
	return store.Needs{AccountID: a.Caller.AccountID, Caller: &a.Caller, Request: request, CountInFlight: a.offer.InFlightMax > 0}
}

// ImplicitKey is the idempotency key of a request that brought none.
func ImplicitKey(requestID string) string { return "request:" + requestID }

// mayJoin reports whether the request can be told from a retry only by its content. A payment names its own call,
// and a stream stops when its caller leaves, so neither leaves anything to join.
func (r Request) mayJoin() bool {
	return r.IdempotencyKey == ImplicitKey(r.RequestID) && r.X402 == nil && !r.attached
}

// CheckIdempotencyKey refuses a key that is missing or cannot be stored.
func (s *Service) CheckIdempotencyKey(key string) error {
	switch bytesMax := s.config.Limits.IdempotencyKeyBytes; {
	case strings.TrimSpace(key) == "":
		return refusal.New(refusal.IdempotencyKeyRequired,
			"send an Idempotency-Key header: any text that is new for this operation, and the same when you retry it")
	case len(key) > bytesMax:
		return refusal.Invalid("Idempotency-Key", "is longer than %d bytes (limits.idempotency_key_bytes): shorten it", bytesMax)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return refusal.Invalid("Idempotency-Key", "must be printable UTF-8 text, such as a UUID")
	}
	return nil
}

// hash is equal for requests that differ only in white space, the order of names or the spelling of numbers.
func (r Request) hash() (string, error) {
	input, err := strictjson.Canonical(r.Input)
	if err != nil {
		return "", refusal.Invalid("input", "is not valid JSON: %v", err)
	}
	ceiling := ""
	if r.MaxCharge != nil {
		ceiling = r.MaxCharge.String()
	}
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q %q ", r.Endpoint, ceiling)
	digest.Write(input)
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}
