package toolbox

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/x402"
)

// Once is the idempotency key that a call is stored under: the caller's own, or else its payment's nonce, so that
// a payment sent twice buys one call. Callers with no key share a scope, so theirs also depend on their address,
// unless the request repeats one that has paid.
func (b *Box) Once(ctx context.Context, call Call) (string, error) {
	key := invocation.ImplicitKey(call.RequestID)
	proof, unpaid := payment.Decode(call.Payment)
	switch {
	case call.Once != "":
		return call.Once, nil
	case call.IdempotencyKey != "":
		key = call.IdempotencyKey
		if err := b.Invocations.CheckIdempotencyKey(key); err != nil {
			return "", err
		}
	case unpaid == nil:
		key = fmt.Sprintf("x402:%x:%x", proof.Authorization.From, proof.Authorization.Nonce)
	}
	if call.Key != nil {
		return key, nil
	}
	if unpaid == nil {
		if repeated, err := b.repeatedKey(ctx, call, proof); repeated != "" || err != nil {
			return repeated, err
		}
	}
	caller, err := b.Counter.Caller(ctx, call.address)
	return fmt.Sprintf("keyless:%x", sha256.Sum256([]byte(caller+key))), err
}

// repeatedKey returns the idempotency key of the call that a proof has paid for, if this request repeats that one.
func (b *Box) repeatedKey(ctx context.Context, call Call, proof x402.Payment) (string, error) {
	earlier, err := b.Payments.MadeBy(ctx, proof)
	if earlier == nil || earlier.KeyID != account.KeylessKeyID {
		return "", err
	}
	if earlier.RepeatHash == "" || earlier.RepeatHash != call.repeatHash() {
		return "", nil
	}
	return invocation.IdempotencyKeyOf(*earlier), nil
}

// repeatHash covers what a paid request has that the chain never shows: its idempotency key, and the ticket of its
// challenge. A repeat must have the same input too. With none of the three, it is empty and only the address is left.
func (c Call) repeatHash() string {
	proof, err := payment.Decode(c.Payment)
	hasInput := string(orEmpty(c.Arguments)) != "{}"
	if err != nil || c.IdempotencyKey == "" && proof.Ticket == "" && !hasInput {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%x %q %q", proof.Authorization.Nonce, c.IdempotencyKey, proof.Ticket)))
}

// asRepeatOfPayer turns a request with no key into a replay if its payer has made a call under its idempotency key from
// another address. A stock client does not keep what it signed, so its repeat has a new signature, which is not taken.
func (b *Box) asRepeatOfPayer(ctx context.Context, call Call) (Call, error) {
	proof, unpaid := payment.Decode(call.Payment)
	if unpaid != nil || call.idempotencyHash() == "" || call.Once != "" {
		return call, nil //nolint:nilerr // A payment that cannot be read is refused when it is claimed.
	}
	earlier, err := b.Payments.LatestUnder(ctx, proof.Authorization.From, call.idempotencyHash())
	if earlier == nil {
		return call, err
	}
	once := invocation.IdempotencyKeyOf(*earlier)
	made, err := b.MadeFor(ctx, call.Visitor, once)
	if err != nil || made == "" && !earlier.Open() {
		return call, err
	}
	proven, err := b.Payments.ProvesPayer(ctx, proof)
	if proven {
		call.Once, call.Payment = once, ""
	}
	return call, err
}

// idempotencyHash is empty unless the request has an idempotency key and no agent key.
func (c Call) idempotencyHash() string {
	if c.Key != nil || c.IdempotencyKey == "" {
		return ""
	}
	return ids.HashOf(c.IdempotencyKey)
}
