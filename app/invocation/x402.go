package invocation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// Purpose is the name under which a Service takes payments.
const Purpose = "call"

const (
	// An authorization must outlast verifying and claiming (30 s), the longest run, and timeToSettle.
	authorizationLeftLeast = 300 * time.Second
	authorizationLeftMost  = 480 * time.Second
	x402RunTimeMax         = 180 * time.Second
	timeToSettle           = x402.SettleTimeMax + 60*time.Second
)

// X402 is how a request pays for itself.
type X402 struct {
	// Proof is the value of a payment header. Without one, the answer is a challenge.
	Proof string
	// Resource is the absolute URL that the request came to.
	Resource string
	// Opened is set by a door that takes x402 for this capability whatever the operator has listed.
	Opened bool
	// These are kept with the payment, for the door to know a repeat by.
	RepeatHash, IdempotencyHash string
}

// Payable reports whether x402 can pay for a capability, given whether the door has opened it.
func (s *Service) Payable(endpoint string, opened bool) bool {
	return s.checkPayable(endpoint, X402{Opened: opened}) == nil
}

// checkPayable refuses to pay by x402 for a capability that the operator has not opened to it.
func (s *Service) checkPayable(endpoint string, means X402) error {
	switch payable := s.config.PayableByX402; {
	case slices.Contains(payable, endpoint) || means.Opened && s.config.Payments.Enabled():
		return nil
	case len(payable) == 0:
		return refusal.Invalid("Payment-Method", "cannot be x402 on this gateway: leave it and any payment header out, to pay from the wallet")
	default:
		return refusal.Invalid("Payment-Method", "can be x402 only for %s: leave it and any payment header out, to pay from the wallet",
			strings.Join(payable, ", "))
	}
}

// admitByX402 answers a replay, or checks, claims and verifies a payment and then admits the call that it pays for.
func (s *Service) admitByX402(ctx context.Context, asked admission) (*store.Call, error) {
	var judged verdict
	var now time.Time
	request := store.Request{Scope: asked.Caller.Scope(), IdempotencyKey: asked.IdempotencyKey}
	previewing := &step{
		needs: asked.needs(request),
		decide: func(b *batch) (_ *store.Call, err error) {
			if err = b.Key(asked.Caller.KeyID).Accepts(asked.Caller); err != nil || b.Earlier(request) != nil {
				return b.Earlier(request), err
			}
			now = b.Now()
			if judged, err = s.judge(b, asked.application); err == nil && judged.denied != nil {
				err = judged.denied
			}
			return nil, err
		},
	}
	earlier, err := s.do(previewing)
	if err != nil {
		return nil, err
	}
	if earlier.ID != "" {
		return earlier, s.checkReplay(ctx, asked, earlier)
	}
	terms := s.config.Payments.Terms(judged.hold, asked.X402.Resource, asked.description)
	terms.ValidUntil = now.Unix() + int64(terms.TimeoutSec)

	call, err := s.claimAndAdmit(ctx, asked, terms)
	if !payment.NeedsSignature(err) {
		return call, err
	}
	// A twin of this request may have made the call meanwhile, and then nobody must be asked to pay again.
	why := refusal.From(err)
	if earlier, err = s.do(previewing); err == nil && earlier.ID != "" {
		return earlier, s.checkReplay(ctx, asked, earlier)
	}
	if err == nil {
		err = s.config.Payments.CheckCredit(ctx, asked.Caller.KeyID)
	}
	if err == nil {
		err = s.config.Payments.Demand(ctx, why, terms)
	}
	return nil, err
}

// checkReplay lets a request have an earlier call only if it is the same request, with the same proof or none.
func (s *Service) checkReplay(ctx context.Context, asked admission, earlier *store.Call) error {
	same := false
	if proof, err := payment.Decode(asked.X402.Proof); err == nil {
		paid, err := s.config.Payments.MadeBy(ctx, proof)
		if err != nil {
			return err
		}
		same = paid != nil && paid.Reference == earlier.ID
	}
	switch {
	case earlier.RequestHash != asked.hash && same:
		return payment.UsedElsewhere()
	case earlier.RequestHash != asked.hash:
		return conflict(earlier)
	case asked.X402.Proof != "" && !same:
		return paidAlready(earlier)
	case earlier.Status == Unknown && earlier.PaymentID != "":
		s.config.Payments.Nudge(earlier.PaymentID)
	}
	return nil
}

func paidAlready(earlier *store.Call) error {
	return payment.Duplicate("this Idempotency-Key has already made " + earlier.ID + ": send the request again with no payment to read it")
}

// claim claims the request's payment. A request that brings none goes on with its open claim, if it has one,
// since a stock client does not keep what it signed.
func (s *Service) claim(ctx context.Context, asked admission, terms x402.Terms, slot string) (payment.Payment, error) {
	proof, err := payment.Decode(asked.X402.Proof)
	if asked.X402.Proof == "" {
		err = payment.Required("")
	}
	if err == nil {
		var claim payment.Payment
		claim, err = s.config.Payments.Claim(ctx, payment.Order{
			Purpose: Purpose, OnCredit: true, Caller: asked.Caller, Terms: terms, Proof: proof,
			LeftMin: authorizationLeftLeast, LeftMax: authorizationLeftMost,
			Bind: func(_ context.Context, _ *database.Tx, claim *payment.Payment) error {
				claim.Reference, claim.Slot, claim.RequestHash = asked.id, slot, asked.hash
				claim.RepeatHash, claim.IdempotencyHash = asked.X402.RepeatHash, asked.X402.IdempotencyHash
				return nil
			},
		})
		if !payment.NeedsSignature(err) && !refusal.Is(err, refusal.ProviderUnavailable) {
			return claim, err
		}
	}
	open, readErr := s.config.Payments.InSlot(ctx, slot)
	if open == nil && readErr == nil && asked.X402.Proof == "" {
		open, readErr = s.config.Payments.PaidUpfront(ctx, slot, asked.hash)
	}
	switch {
	case open == nil:
		return payment.Payment{}, cmp.Or(readErr, err)
	case asked.X402.Proof != "":
		return payment.Payment{}, payment.StillOpen()
	default:
		return *open, nil
	}
}

// slotOf names the place that only one open payment may fill.
func slotOf(scope, idempotencyKey string) string { return scope + " " + idempotencyKey }

// IdempotencyKeyOf returns that of the request which claimed a payment for a call.
func IdempotencyKeyOf(claim payment.Payment) string {
	_, key, _ := strings.Cut(claim.Slot, " ")
	return key
}

func (s *Service) claimAndAdmit(ctx context.Context, asked admission, terms x402.Terms) (*store.Call, error) {
	slot := slotOf(asked.Caller.Scope(), asked.IdempotencyKey)
	claim, err := s.claim(ctx, asked, terms, slot)
	if err != nil {
		return nil, err
	}
	if claim.Slot != slot || claim.RequestHash != asked.hash || claim.KeyID != asked.Caller.KeyID {
		return nil, payment.UsedElsewhere()
	}
	// Twins of this request share the claim's id for the call, so they all find one admission.
	asked.id = claim.Reference
	if claim.FromCredit {
		call, err := s.admitPrepaid(ctx, asked, claim)
		// If another call has spent the credit meanwhile, the authorization pays as usual.
		if !refusal.Is(err, refusal.InsufficientFunds) {
			return call, s.releaseIfUnused(ctx, claim, call, err)
		}
	}
	if claim, err = s.config.Payments.Verify(ctx, claim); err != nil {
		return nil, err
	}
	if claim.Upfront {
		return s.admitUpfront(ctx, asked, claim)
	}
	asked.claim = &claim
	call, err := s.admit(ctx, asked)
	return call, s.releaseIfUnused(ctx, claim, call, err)
}

// releaseIfUnused gives up a claim whose call was refused or is paid from a wallet. It returns the request's error.
func (s *Service) releaseIfUnused(ctx context.Context, claim payment.Payment, call *store.Call, admitErr error) error {
	payments, refused := s.config.Payments, refusal.From(admitErr)
	if admitErr == nil && call.PaymentID != claim.ID {
		// The caller must learn of its call whatever becomes of this. The reconciler releases a claim that is left.
		_ = payments.Release(ctx, claim.ID, "its call was paid from credit")
	}
	if refused == nil || refused.Code == refusal.ServiceUnavailable {
		return admitErr
	}
	if err := payments.Release(ctx, claim.ID, "its call was refused with "+string(refused.Code)); err != nil {
		return err
	}
	return cmp.Or(payments.CheckUnpaid(ctx, claim.ID), admitErr)
}

// payBy makes a new call one that a claim pays for. It must start in time to run and then be settled.
func (b *batch) payBy(call *store.Call, claim *payment.Payment) error {
	run := min(time.Duration(call.TimeoutSec)*time.Second, x402RunTimeMax)
	call.Source, call.PaymentID, call.TimeoutSec = store.SourceX402, claim.ID, int(run/time.Second)
	call.StartBy = claim.ValidBefore.Add(-run - timeToSettle)
	call.DeadlineAt = call.StartBy
	switch {
	case b.Payment(claim.ID).Status != string(payment.Verified):
		return refusal.New(refusal.PaymentExpired, "the payment was given up before its call was admitted: sign this challenge and send the request again")
	case !claim.Amount.Equal(call.Reserved):
		return refusal.New(refusal.PaymentInvalid, "the price has changed to %s: sign this challenge and send the request again", call.Reserved)
	case !call.CreatedAt.Before(call.StartBy):
		return refusal.New(refusal.PaymentExpired, "the authorization no longer has time for the call: sign this challenge and send the request again")
	}
	return nil
}
