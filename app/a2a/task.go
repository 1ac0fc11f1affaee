package a2a

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// States are as version 0.3 spells them.
const (
	submitted, working, inputRequired = "submitted", "working", "input-required"
	completed, failed, canceled       = "completed", "failed", "canceled"
)

// The metadata of a2a-x402.
const (
	paymentStatus   = "x402.payment.status"
	paymentRequired = "x402.payment.required"
	paymentPayload  = "x402.payment.payload"
	paymentReceipts = "x402.payment.receipts"
	paymentError    = "x402.payment.error"
)

// task is in neither version's form.
type task struct {
	id, contextID, state string
	// words, quote and payment make the status's message.
	words    string
	quote    map[string]any
	payment  map[string]any
	metadata map[string]any
	result   any
}

// taskOf shows an outcome.
func (r request) taskOf(id, contextID string, outcome toolbox.Outcome) task {
	shown, made := task{id: id, contextID: contextID, state: completed, payment: map[string]any{}, metadata: map[string]any{}}, outcome.Invocation
	if made != nil {
		shown.metadata["agentpay.invocation"] = outcome.Summary()
	}
	if outcome.Signature != nil {
		shown.metadata["pg1.signature"] = outcome.Signature
	}
	switch refused := outcome.Refusal; {
	case outcome.Result != nil:
		shown.result = outcome.Result
	case outcome.Challenge != nil && made == nil:
		shown.state, shown.words, shown.quote = inputRequired, refused.Message, outcome.Quote
		shown.payment[paymentStatus] = "payment-required"
		shown.offer(outcome.Demand, r.x402Version)
	case refused == nil || made.Status == invocation.ManualReview:
		shown.state, shown.words = working, "The call has not ended yet: read this task again, and neither repeat it nor pay again."
		if made.Status == invocation.Authorized {
			shown.state = submitted
		}
		if made.Billing.PaymentID != "" {
			shown.payment[paymentStatus] = "payment-verified"
		}
	case refused.Code == refusal.Cancelled:
		shown.state, shown.words = canceled, refused.Message
	default:
		shown.state, shown.words, shown.metadata["agentpay.error"] = failed, refused.Message, outcome.Trouble()
	}
	if outcome.Receipt != nil {
		shown.payment[paymentStatus], shown.payment[paymentReceipts] = "payment-completed", []any{outcome.Receipt}
	} else if code := paymentFault(outcome.Refusal); code != "" {
		shown.payment[paymentStatus], shown.payment[paymentError], shown.payment[paymentReceipts] = "payment-failed", code, []any{}
	}
	return shown
}

// The extension's codes for a payment that is refused, by the refusal's reason and failing that by its code.
var (
	faultsByReason = map[payment.Reason]string{
		payment.InsufficientFunds: "INSUFFICIENT_FUNDS", payment.NonceSpent: "DUPLICATE_NONCE",
		payment.WrongNetwork: "NETWORK_MISMATCH", payment.WrongAmount: "INVALID_AMOUNT",
	}
	faultsByCode = map[refusal.Code]string{
		refusal.PaymentInvalid: "INVALID_SIGNATURE", refusal.PaymentExpired: "EXPIRED_PAYMENT",
		refusal.PaymentDuplicate: "DUPLICATE_NONCE", refusal.PaymentFailed: "SETTLEMENT_FAILED",
	}
)

// paymentFault is the extension's code for a refusal, which is empty if no payment was at fault.
func paymentFault(refused *refusal.Error) string {
	if refused == nil {
		return ""
	}
	reason, _ := refused.Details["reason"].(payment.Reason)
	return cmp.Or(faultsByReason[reason], faultsByCode[refused.Code])
}

// offer adds a challenge in each version that can be settled. The extension has a place for only one,
// which gets the preferred version if that is among them.
func (t task) offer(demand *payment.Demand, preferred x402.Version) {
	if !demand.Versions.Has(preferred) {
		preferred = demand.Versions.Newest()
	}
	t.payment[paymentRequired] = demand.Challenge(preferred)
	for _, each := range []x402.Version{x402.V1, x402.V2} {
		if demand.Versions.Has(each) {
			t.payment[fmt.Sprintf("%s.v%d", paymentRequired, each)] = demand.Challenge(each)
		}
	}
}

// in writes the task in a version's form.
func (t task) in(form version) map[string]any {
	kind := func(name string, members map[string]any) map[string]any {
		if form == v03 {
			members["kind"] = name
		}
		return members
	}
	named := func(prefix, name string) string {
		if form == v03 {
			return name
		}
		return prefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	}
	contextID, status := cmp.Or(t.contextID, t.id), map[string]any{"state": named("TASK_STATE_", t.state)}
	if t.words != "" || len(t.payment) > 0 {
		parts := []any{kind("text", map[string]any{"text": cmp.Or(t.words, "The payment was received.")})}
		if t.quote != nil {
			parts = append(parts, kind("data", map[string]any{"data": t.quote}))
		}
		status["message"] = kind("message", map[string]any{
			"messageId": t.id + "-" + t.state, "taskId": t.id, "contextId": contextID, "role": named("ROLE_", "agent"), "metadata": t.payment, "parts": parts,
		})
	}
	shown := kind("task", map[string]any{"id": t.id, "contextId": contextID, "status": status, "metadata": t.metadata})
	if t.result != nil {
		shown["artifacts"] = []any{map[string]any{"artifactId": t.id + "-result", "name": "result", "parts": []any{kind("data", map[string]any{"data": t.result})}}}
	}
	return shown
}
