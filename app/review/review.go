// Package review is the operator's inbox: the calls and deposits whose money is not settled by itself.
package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	listedMax = 200
	// stuckAfter keeps payments that are just going their usual way out of the inbox.
	stuckAfter = time.Minute
)

// Action is what an operator can do about an item.
type Action string

// Nothing paid on chain can be settled by hand: only its receipt does that, which Check looks for.
const (
	Check   Action = "check"
	Settle  Action = "settle"
	Release Action = "release"
)

// Item is a call or a deposit, and the evidence about it.
type Item struct {
	ID        string `json:"id"`
	AccountID string `json:"account_id"`
	Account   string `json:"account"`
	WalletID  string `json:"wallet_id"`
	Status    string `json:"status"`
	// Amount is what is at stake: what settling would charge, or else what the payment is for.
	Amount money.Money `json:"amount"`
	// Held is the hold of a call whose cost is unknown.
	Held    money.Money `json:"held,omitzero" gorm:"-"`
	Since   time.Time   `json:"since"`
	Problem string      `json:"problem" gorm:"-"`
	// Actions are those that can be taken. The first is the one to take.
	Actions []Action `json:"actions" gorm:"-"`

	PaymentID string    `json:"payment_id,omitzero"`
	Evidence  *Evidence `json:"evidence,omitzero" gorm:"-"`
	Job       string    `json:"job,omitzero"`
}

// Evidence is what is known of a payment.
type Evidence struct {
	Status      payment.Status `json:"status"`
	Network     string         `json:"network"`
	Payer       string         `json:"payer"`
	Nonce       string         `json:"nonce"`
	ValidBefore time.Time      `json:"valid_before"`
	Sends       int            `json:"sends"`
	Transaction string         `json:"transaction,omitzero"`
	LastWord    string         `json:"last_word,omitzero"`
}

// Inbox is safe for concurrent use.
type Inbox struct {
	DB          *database.DB
	Invocations *invocation.Service
	Payments    *payment.Service
}

const itemsQuery = `
	SELECT found.*, name AS account FROM (
		SELECT id, account_id, wallet_id, status, reserved AS amount, created_at AS since, payment_id, job FROM invocations
		WHERE finished_at IS NULL AND status = 'unknown'
		UNION ALL
		SELECT id, account_id, wallet_id, status, reserved, created_at, payment_id, job FROM invocations
		WHERE error_code = 'settlement_unknown' AND refunded = 0
		UNION ALL
		SELECT reference, account_id, wallet_id, CASE status WHEN 'review' THEN 'manual_review' ELSE 'settling' END, amount, created_at, id, ''
		FROM payments WHERE due_at IS NOT NULL AND purpose = 'deposit' AND status IN ('settling', 'review')
	) found JOIN accounts ON accounts.id = account_id
	WHERE found.id = @id OR @id = '' AND (found.status = 'manual_review' OR since < agentpay_now() - CAST(@after AS interval))
	ORDER BY since LIMIT @limit`

// List returns the oldest items.
func (i Inbox) List(ctx context.Context) ([]Item, error) { return i.find(ctx, "") }

func (i Inbox) find(ctx context.Context, id string) (items []Item, err error) {
	if err := i.DB.ORM(ctx).Raw(itemsQuery, map[string]any{"id": id, "after": stuckAfter, "limit": listedMax}).Scan(&items).Error; err != nil {
		return nil, fmt.Errorf("read the inbox: %w", err)
	}
	for at := range items {
		item := &items[at]
		if item.PaymentID == "" {
			item.Problem, item.Actions = "The result was delivered, and the provider has not made its cost final.", []Action{Settle, Release}
			item.Held = item.Amount
			if item.Amount, err = i.Invocations.CostDue(ctx, item.ID); err != nil {
				return nil, err
			}
			continue
		}
		paid, err := i.Payments.Get(ctx, item.PaymentID)
		if err != nil {
			return nil, err
		}
		item.weigh(paid)
	}
	return items, nil
}

func (item *Item) weigh(paid payment.Payment) {
	item.Evidence = &Evidence{
		Status: paid.Status, Network: paid.Terms.Network.Name, Payer: paid.Payer.Hex(), Nonce: paid.Nonce.Hex(),
		ValidBefore: paid.ValidBefore, Sends: paid.Sends, LastWord: paid.Detail,
	}
	if transaction := *cmp.Or(paid.TxHash, &paid.Hint); transaction.Big().Sign() != 0 {
		item.Evidence.Transaction = transaction.Hex()
	}
	switch {
	case paid.Status == payment.Paid && item.Status == string(invocation.ManualReview) && paid.DueAt == nil:
		item.Problem, item.Actions = "It was paid on chain and has no result. Releasing refunds it to the wallet.", []Action{Release}
	case paid.Status == payment.Review:
		item.Problem, item.Actions = "The chain could not say whether it was paid. Release it only if you have seen that it was not.", []Action{Check, Release}
	default:
		item.Problem, item.Actions = "The chain has not shown the payment yet. It ends by itself, soon after it expires at the latest.", []Action{Check}
	}
}

// Decision is an action on a call or a deposit.
type Decision struct {
	ID     string
	Action Action
	// Amount, if set, is what the operator agreed to settle for.
	Amount *money.Money
}

// Result is what came of a Decision.
type Result struct {
	Summary string
	// Left is the item, if it is still in the inbox.
	Left *Item
}

// Act carries a decision out.
func (i Inbox) Act(ctx context.Context, decision Decision) (Result, error) {
	id := decision.ID
	if !ids.Valid("inv", id) && !ids.Valid("dep", id) {
		return Result{}, notInInbox()
	}
	found, err := i.find(ctx, id)
	if len(found) == 0 {
		return Result{}, cmp.Or(err, notInInbox())
	}
	did, err := i.carryOut(ctx, found[0], decision)
	if err != nil {
		return Result{}, err
	}
	if found, err = i.find(ctx, id); err != nil {
		return Result{}, err
	}
	if len(found) == 0 {
		return Result{Summary: did + ". It has left the inbox."}, nil
	}
	return Result{fmt.Sprintf("%s. It is still %s.", did, found[0].Status), &found[0]}, nil
}

// carryOut says what it did, from the state that its step left and not from the item as it was read.
func (i Inbox) carryOut(ctx context.Context, item Item, decision Decision) (did string, err error) {
	switch {
	case !slices.Contains(item.Actions, decision.Action):
		return "", refusal.Invalid("action", "must be one of %v here. %s", item.Actions, item.Problem)
	case decision.Action == Settle:
		charged, err := i.Invocations.SettleCost(ctx, item.ID, decision.Amount)
		return fmt.Sprintf("Settled %s, charging %s", item.ID, charged.Display()), err
	case item.Evidence == nil:
		return fmt.Sprintf("Released %s, charging nothing", item.ID), i.Invocations.WaiveCost(ctx, item.ID)
	case decision.Action == Check:
		_, err = i.Payments.Advance(ctx, item.PaymentID)
		return "Checked the chain for " + item.ID, err
	case item.Evidence.Status == payment.Paid:
		call, err := i.Invocations.Refund(ctx, item.ID)
		return fmt.Sprintf("Released %s, refunding %s", item.ID, call.Billing.Refunded.Display()), err
	}
	left, err := i.Payments.WriteOff(ctx, item.PaymentID)
	if err == nil && left.Status == payment.Paid {
		return fmt.Sprintf("Did not release %s, because its payment has just shown on chain", item.ID), nil
	}
	return "Released " + item.ID, err
}

func notInInbox() error {
	return refusal.New(refusal.NotFound, "there is no such call or deposit in review: it may have ended by itself")
}
