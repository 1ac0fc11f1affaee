// Package store reads and writes the tables behind invocations. The rules are in the package above.
package store

import (
	"encoding/json"
	"time"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// Status is where a call stands.
type Status string

// The seven statuses.
const (
	Authorized   Status = "authorized"
	Running      Status = "running"
	Succeeded    Status = "succeeded"
	Failed       Status = "failed"
	TimedOut     Status = "timed_out"
	Unknown      Status = "unknown"
	ManualReview Status = "manual_review"
)

// Billing is where a call's money stands.
type Billing string

// A bill leaves BillOpen once.
const (
	BillOpen     Billing = "authorized"
	BillSettled  Billing = "settled"
	BillReleased Billing = "released"
)

// Call is a row of invocations. The fields outside Progress never change.
type Call struct {
	Source         string          `json:"source"`
	Mode           string          `json:"mode"`
	AccountID      string          `json:"account_id"`
	KeyID          string          `json:"key_id"`
	WalletID       string          `json:"wallet_id"`
	Scope          string          `json:"scope"`
	IdempotencyKey string          `json:"idempotency_key"`
	RequestHash    string          `json:"request_hash"`
	RequestID      string          `json:"request_id"`
	Endpoint       string          `json:"endpoint"`
	InputID        string          `json:"input_id"`
	InputBytes     int64           `json:"input_bytes"`
	Terms          json.RawMessage `json:"terms"`
	TimeoutSec     int             `json:"timeout_sec"`
	Repeatable     bool            `json:"repeatable"`
	MaxCharge      *money.Money    `json:"max_charge,omitempty"`
	Reserved       money.Money     `json:"reserved"`
	CreatedAt      time.Time       `json:"created_at"`
	Progress

	// These are not columns. They carry a payload that happens to be at hand.
	Input  []byte `json:"-" gorm:"-"`
	Result []byte `json:"-" gorm:"-"`
}

// Progress is the part of a call that steps change.
type Progress struct {
	ID            string           `json:"id"`
	Status        Status           `json:"status"`
	Waiting       bool             `json:"waiting"`
	Provider      string           `json:"provider"`
	Fallbacks     []string         `json:"fallbacks,omitempty" gorm:"serializer:json"`
	Owner         string           `json:"owner"`
	Attempt       string           `json:"attempt"`
	Interruptions int              `json:"interruptions"`
	QueuedAt      time.Time        `json:"queued_at"`
	StartedAt     *time.Time       `json:"started_at,omitzero"`
	DeadlineAt    time.Time        `json:"deadline_at"`
	FinishedAt    *time.Time       `json:"finished_at,omitzero"`
	Billing       Billing          `json:"billing"`
	Charged       money.Money      `json:"charged"`
	Refunded      money.Money      `json:"refunded"`
	Loss          money.Money      `json:"loss"`
	UpstreamCost  *money.Money     `json:"upstream_cost,omitempty"`
	Units         map[string]int64 `json:"units,omitempty" gorm:"serializer:json"`
	ResultID      string           `json:"result_id"`
	ErrorCode     refusal.Code     `json:"error_code"`
	ErrorMessage  string           `json:"error_message"`
}

const (
	progressColumns = `status, waiting, provider, fallbacks, owner, attempt, interruptions, queued_at, started_at,
		deadline_at, finished_at, billing, charged, refunded, loss, upstream_cost, units, result_id, error_code, error_message`
	callColumns = `id, source, mode, account_id, key_id, wallet_id, scope, idempotency_key, request_hash, request_id, endpoint,
		input_id, input_bytes, terms, timeout_sec, repeatable, max_charge, reserved, created_at, ` + progressColumns
)

// TableName is for GORM.
func (Call) TableName() string { return "invocations" }

// Ref is enough to lock a call's account and then find the call.
type Ref struct{ ID, AccountID string }

// Ref returns the call's Ref.
func (c *Call) Ref() Ref { return Ref{c.ID, c.AccountID} }

// Hold is the call's reservation in the ledger.
func (c *Call) Hold() ledger.Hold {
	return ledger.Hold{Reference: c.ID, WalletID: c.WalletID, Amount: c.Reserved}
}
