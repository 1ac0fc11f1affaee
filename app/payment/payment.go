// Package payment takes an x402 authorization from its claim to a receipt that we have read from the chain
// ourselves. What the money is for it knows only as a Purpose.
//
// The row is the job. Each intent is stored before the network call that acts on it, and a reconciler in every
// process carries any open payment on, so none depends on its client, its facilitator or its process staying up.
package payment

import (
	"context"
	"errors"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/x402"
)

// Status is where a payment stands.
type Status string

// The first four are open. Only Paid is final: whoever holds a signature can submit it until it expires,
// so a released or failed payment is watched until then, and becomes paid if its money arrives after all.
const (
	// Claimed means that it passed our own checks, and that no other request can now use it.
	Claimed Status = "claimed"
	// Verified means that the facilitator agreed, and that its purpose is at work.
	Verified Status = "verified"
	// Settling means that its purpose wants the money.
	Settling Status = "settling"
	// Review means that the chain had not told its fate by the final check. It is still asked.
	Review Status = "review"
	Paid   Status = "paid"
	// Released means that we never tried to collect it, and Failed that we tried.
	Released Status = "released"
	Failed   Status = "failed"
)

// Payment is a row of payments.
type Payment struct {
	ID      string
	Purpose string
	// Reference is what it pays for. Only one open payment fills a Slot.
	Reference, Slot, RequestHash string
	// OnCredit is set when the work comes before the money, which is when a failure costs the operator.
	OnCredit bool
	// FromCredit is set if its payer had credit that covered it, and Upfront if it is to be settled before its call runs.
	FromCredit, Upfront bool
	// RepeatHash stands for what its request had that the chain does not show, and IdempotencyHash for the
	// idempotency key of a request with no agent key.
	RepeatHash, IdempotencyHash string
	AccountID, WalletID, KeyID  string

	ChainID      uint64
	Asset, Payer common.Address
	// Nonce is nil, and Proof empty, for a plain transfer that the operator credited.
	Nonce       *common.Hash
	Amount      money.Money
	Terms       x402.Terms `gorm:"serializer:json"`
	Proof       string
	ValidBefore time.Time
	FirstBlock  uint64
	CreatedAt   time.Time

	Status Status
	// Detail is the reason for a failure, in words that suit the payer, or else the latest trouble.
	Detail string
	// Tries counts attempts to settle, and Sends those that may have reached the facilitator.
	Tries, Sends int
	SendAfter    time.Time
	// Replaced is set if another authorization took its slot.
	Replaced bool
	// PayerFault suspends the payer and the key from paying on credit.
	PayerFault bool
	Hint       common.Hash
	NextBlock  uint64
	TxHash     *common.Hash
	TxBlock    uint64
	TxPosition int
	EndedAt    *time.Time
	DueAt      *time.Time
}

// Open reports whether the payment has yet to end.
func (p Payment) Open() bool { return p.EndedAt == nil }

// Holds reports whether this is the payment that a proof made.
func (p Payment) Holds(proof x402.Payment) bool {
	stored, err := x402.DecodePayment(p.Proof)
	return err == nil && stored.Same(proof)
}

// Version is the one that it was presented in.
func (p Payment) Version() x402.Version {
	proof, _ := x402.DecodePayment(p.Proof) // A plain transfer has no proof, and so no version.
	return proof.Version
}

func (p *Payment) end(status Status, detail string, now time.Time) {
	p.Status, p.Detail, p.EndedAt = status, detail, &now
}

// Readiness is a purpose's word on a verified payment.
type Readiness int

// The answers of Purpose.Ready.
const (
	// Absent means that the request which claimed the payment has not made its reference, and may never.
	Absent Readiness = iota
	Working
	Collect
	Abandon
)

// ErrNothingToPayFor is what Purpose.Conclude returns for money that its reference cannot take.
var ErrNothingToPayFor = errors.New("the payment has nothing to pay for")

// Purpose is what a payment buys. Each method may be called many times, at once, and from any process.
type Purpose interface {
	// Ready says whether to collect. Collect and Abandon must never be taken back.
	Ready(ctx context.Context, payment Payment) (Readiness, error)
	// Conclude hears of a payment that has ended or is in review. It may hear old news after new.
	Conclude(ctx context.Context, payment Payment) error
}
