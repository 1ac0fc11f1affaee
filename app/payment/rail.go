package payment

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/x402"
)

// smallCallMax is the most that a call may cost and still be believed after Rail.CallConfirmations.
var smallCallMax = money.MustParse("1")

// Rail is the one network that the gateway is paid on.
type Rail struct {
	Network     x402.Network
	PayTo       common.Address
	Chain       *x402.Chain
	Facilitator x402.Facilitator
	// Allowed are the versions of the protocol that the settings and the network allow.
	Allowed x402.Versions
	// CallConfirmations replaces the chain's own for a small payment for one call, whose caller is waiting.
	CallConfirmations uint64
	// TimeoutSec is how long a challenge tells clients to make their authorizations last.
	TimeoutSec int
	// DailyLoss caps the work done on credit and never paid for in one UTC day.
	DailyLoss money.Money

	checked atomic.Bool
	settled atomic.Pointer[x402.Versions]
}

// Check compares the chain with the settings, until it has once agreed. Nothing read from it counts before that.
func (r *Rail) Check(ctx context.Context) error {
	if r.checked.Load() {
		return nil
	}
	err := r.Chain.Check(ctx)
	r.checked.CompareAndSwap(false, err == nil)
	return err
}

// CheckPayable returns an error unless the chain answers and its token would pay the gateway.
func (r *Rail) CheckPayable(ctx context.Context) error {
	if err := r.Check(ctx); err != nil {
		return err
	}
	return r.Chain.CheckPayable(ctx, r.PayTo)
}

// LearnVersions asks the facilitator which versions it settles, and narrows Versions to those.
func (r *Rail) LearnVersions(ctx context.Context) error {
	listed, err := r.Facilitator.Versions(ctx, r.Network)
	if err != nil {
		return err
	}
	both := x402.Versions{V1: listed.V1 && r.Allowed.V1, V2: listed.V2 && r.Allowed.V2}
	if both == (x402.Versions{}) {
		return fmt.Errorf("the facilitator lists no exact payments on %s in a version that the settings allow", r.Network.Name)
	}
	r.settled.Store(&both)
	return nil
}

// Versions are those that a challenge offers. Until the facilitator has said, they are all that are allowed.
func (r *Rail) Versions() x402.Versions {
	if settled := r.settled.Load(); settled != nil {
		return *settled
	}
	return r.Allowed
}

// proofFor returns a payment's proof in a version that the facilitator settles. The signature is the same in both.
func (r *Rail) proofFor(payment Payment) (x402.Payment, error) {
	proof, err := x402.DecodePayment(payment.Proof)
	if err != nil {
		return proof, fmt.Errorf("read the proof of %s: %w", payment.ID, err)
	}
	if versions := r.Versions(); !versions.Has(proof.Version) {
		proof.Version = versions.Newest()
	}
	return proof, nil
}

// chainFor returns the chain with the confirmations that a payment needs.
func (r *Rail) chainFor(payment Payment) *x402.Chain {
	if (payment.OnCredit || payment.Upfront) && !smallCallMax.Less(payment.Amount) {
		return r.Chain.WithConfirmations(r.CallConfirmations)
	}
	return r.Chain
}
