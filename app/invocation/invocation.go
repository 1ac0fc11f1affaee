package invocation

import (
	"encoding/json"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// Status is where a call stands.
type Status = store.Status

// The seven statuses.
const (
	Authorized   = store.Authorized
	Running      = store.Running
	Succeeded    = store.Succeeded
	Failed       = store.Failed
	TimedOut     = store.TimedOut
	Unknown      = store.Unknown
	ManualReview = store.ManualReview
)

// BillingStatus is where a call's money stands.
type BillingStatus = store.Billing

// The three statuses of a bill.
const (
	BillOpen     = store.BillOpen
	BillSettled  = store.BillSettled
	BillReleased = store.BillReleased
)

// Invocation is a call as its caller sees it.
type Invocation struct {
	ID             string          `json:"id"`
	Endpoint       string          `json:"endpoint"`
	Status         Status          `json:"status"`
	WaitingFor     string          `json:"waiting_for,omitzero"`
	Progress       *Progress       `json:"progress,omitzero"`
	Result         json.RawMessage `json:"result,omitzero"`
	ResultExpired  bool            `json:"result_expired,omitzero"`
	Error          *Failure        `json:"error,omitzero"`
	Billing        Billing         `json:"billing"`
	KeyID          string          `json:"key_id"`
	WalletID       string          `json:"wallet_id"`
	IdempotencyKey string          `json:"idempotency_key"`
	RequestID      string          `json:"request_id"`
	CreatedAt      int64           `json:"created_at"`

	// Payment is set once the chain has shown it.
	Payment *payment.Payment `json:"-"`
	// Standing is what is known of the payment of a call that was not charged.
	Standing payment.Standing `json:"-"`
}

// Failure says why a call did not succeed. Retryable means that a new call, under a new idempotency key, might.
type Failure struct {
	Code      refusal.Code `json:"code"`
	Message   string       `json:"message"`
	Retryable bool         `json:"retryable"`
	capabilities.FixtureTerms
}

// Billing is a call's bill.
type Billing struct {
	Currency string      `json:"currency"`
	Reserved money.Money `json:"reserved_amount"`
	Charged  money.Money `json:"charged_amount"`
	Released money.Money `json:"released_amount"`
	Refunded money.Money `json:"refunded_amount,omitzero"`
	// Credited is a payment that reached the chain and bought nothing, and was given back as credit.
	Credited  money.Money   `json:"credited_amount,omitzero"`
	Status    BillingStatus `json:"status"`
	Source    string        `json:"source"`
	PaymentID string        `json:"payment_id,omitzero"`
	TxHash    string        `json:"tx_hash,omitzero"`
	Breakdown *Breakdown    `json:"breakdown,omitzero"`
}

// Breakdown is how a settled call's charge came about.
type Breakdown struct {
	capabilities.Bill
	Price money.Money `json:"price"`
	// Cap is set if the charge is less than the price.
	Cap *Cap `json:"cap,omitzero"`
}

// Cap is the limit that a charge was lowered to.
type Cap struct {
	Limit  string      `json:"limit"`
	Amount money.Money `json:"amount"`
}

// Final reports whether waiting is over. A call in review is final, though it may yet be resolved.
func (i Invocation) Final() bool { return isFinal(i.Status) }

func isFinal(status Status) bool {
	return status != Authorized && status != Running && status != Unknown
}

func view(call *store.Call) Invocation {
	shown := Invocation{
		ID: call.ID, Endpoint: call.Endpoint, Status: call.Status,
		KeyID: call.KeyID, WalletID: call.WalletID, IdempotencyKey: call.IdempotencyKey,
		RequestID: call.RequestID, CreatedAt: call.CreatedAt.Unix(),
		Billing: Billing{
			Currency: "USD", Reserved: call.Reserved, Charged: call.Charged, Refunded: call.Refunded,
			Status: call.Billing, Source: call.Source, PaymentID: call.PaymentID,
		},
	}
	if call.Waiting {
		shown.WaitingFor = "upstream_capacity"
	}
	if call.Billing != BillOpen {
		shown.Billing.Released = money.Max(money.Zero, call.Reserved.Sub(call.Charged))
	}
	if call.Billing == BillSettled && call.Bill != nil {
		shown.Billing.Breakdown = &Breakdown{Bill: *call.Bill, Price: call.Charged.Add(call.Loss)}
		if call.CappedBy != "" {
			shown.Billing.Breakdown.Cap = &Cap{call.CappedBy, call.Charged}
		}
	}
	if call.ErrorCode != "" {
		shown.Error = &Failure{Code: call.ErrorCode, Message: call.ErrorMessage, Retryable: call.ErrorCode.Retryable()}
		_ = json.Unmarshal(call.Terms, &shown.Error.FixtureTerms) // Other terms mark no fixture.
	}
	return shown
}
