// Package store reads and writes the tables behind invocations. The rules are in the package above.
package store

import (
	"encoding/json"
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/finding"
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

// What pays for a call.
const (
	SourceWallet = "wallet"
	SourceX402   = "x402"
)

// Who runs a call: any worker, or the process that holds its caller's connection.
const (
	ModeQueued   = "queued"
	ModeAttached = "attached"
)

// Call is a row of invocations. The fields outside Progress never change.
type Call struct {
	Source         string
	Mode           string
	AccountID      string
	KeyID          string
	WalletID       string
	Scope          string
	IdempotencyKey string
	RequestHash    string
	RequestID      string
	Trace          string
	Endpoint       string
	InputID        string
	InputBytes     int64
	Terms          json.RawMessage
	TimeoutSec     int
	Repeatable     bool
	MaxCharge      *money.Money
	Reserved       money.Money
	PaymentID      string
	CreatedAt      time.Time
	// StartBy is the last moment at which a run may begin.
	StartBy time.Time
	Progress

	// These are not columns. They carry a payload that happens to be at hand.
	Input  []byte `gorm:"-"`
	Result []byte `gorm:"-"`
}

// Progress is the part of a call that steps change.
type Progress struct {
	ID            string
	Status        Status
	Waiting       bool
	Turn          int64
	Provider      string
	Fallbacks     []string `gorm:"serializer:json"`
	Owner         string
	Attempt       string
	Interruptions int
	Job           string
	QueuedAt      time.Time
	StartedAt     *time.Time
	DeadlineAt    time.Time
	FinishedAt    *time.Time
	Billing       Billing
	Charged       money.Money
	Refunded      money.Money
	Loss          money.Money
	UpstreamCost  *money.Money
	Bill          *capabilities.Bill `gorm:"serializer:json"`
	CappedBy      string
	ResultID      string
	ErrorCode     refusal.Code
	ErrorMessage  string

	Verdict        finding.Verdict
	FailedAttempts []FailedAttempt `gorm:"serializer:json"`
}

const (
	progressColumns = `status, waiting, turn, provider, fallbacks, owner, attempt, interruptions, job, queued_at, started_at,
		deadline_at, finished_at, billing, charged, refunded, loss, upstream_cost, bill, capped_by, result_id, error_code, error_message,
		verdict, failed_attempts`
	callColumns = `id, source, mode, account_id, key_id, wallet_id, scope, idempotency_key, request_hash, request_id, trace, endpoint,
		input_id, input_bytes, terms, timeout_sec, repeatable, max_charge, reserved, payment_id, created_at, start_by, ` + progressColumns
)

// TableName is for GORM.
func (Call) TableName() string { return "invocations" }

// Ref is enough to lock a call's account and then find the call.
type Ref struct{ ID, AccountID string }

// Ref returns the call's Ref.
func (c *Call) Ref() Ref { return Ref{c.ID, c.AccountID} }

// HeldBy reports whether an attempt still has the call.
func (c *Call) HeldBy(attempt string) bool { return c.FinishedAt == nil && c.Attempt == attempt }

// Hold is the reservation of a call that its wallet pays for.
func (c *Call) Hold() ledger.Hold {
	return ledger.Hold{Reference: c.ID, WalletID: c.WalletID, Amount: c.Reserved}
}
