package toolbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// Outcome has a Result, or a Refusal, or else an Invocation that has not ended.
type Outcome struct {
	// Result is an object. A check's is without its Signature.
	Result, Signature json.RawMessage
	Refusal           *refusal.Error
	// Challenge comes with a refusal that a payment would cure, and Receipt with a call that one has paid for.
	Challenge, Receipt any
	// Demand comes with a Challenge, for a door that offers more than the newest version.
	Demand *payment.Demand
	// Quote and QuoteLife are the offer's, with a challenge.
	Quote     map[string]any
	QuoteLife time.Duration
	// Invocation is nil for a call that ran inline, or was refused.
	Invocation *invocation.Invocation
	// Header goes on the HTTP reply.
	Header http.Header
	// Check marks a threat check, and Fixture one of its reserved inputs.
	Check, Fixture bool
	// Private marks a result that is for this reply alone, and may be kept nowhere.
	Private bool

	tool, requestID string
}

// Show gives the outcome of an earlier call.
func (b *Box) Show(ctx context.Context, visitor Visitor, made invocation.Invocation) Outcome {
	outcome := Outcome{Header: http.Header{}, requestID: visitor.RequestID}
	if entry, err := b.Catalog.Find(made.Endpoint); err == nil {
		outcome.tool, outcome.Check = nameOf(entry.Description), entry.Description.Tool != ""
	}
	if err := b.show(made, &outcome); err != nil {
		b.refuse(ctx, visitor.Route, &outcome, err)
	}
	return outcome
}

func (b *Box) show(made invocation.Invocation, outcome *Outcome) error {
	outcome.Invocation = &made
	if paid := made.Payment; paid != nil {
		b.AddReceipt(outcome.Header, paid)
		outcome.Receipt = x402.SettleResponse(paid.Version(), paid.Terms.Network, paid.Payer, *paid.TxHash)
	}
	switch {
	case made.Result != nil:
		return b.deliver(made.Result, outcome)
	case made.ResultExpired:
		return refusal.New(refusal.NotFound, "this idempotency key made %s, whose result is no longer kept: use a new one for a new call", made.ID)
	case made.Error != nil:
		outcome.Fixture = made.Error.Fixture
		return refusal.New(made.Error.Code, "%s", made.Error.Message)
	}
	return nil
}

func (b *Box) deliver(result []byte, outcome *Outcome) (err error) {
	if outcome.Result = result; result[0] != '{' {
		outcome.Result, err = capabilities.Encode(map[string]json.RawMessage{"result": result})
	}
	if outcome.Check {
		outcome.Result, outcome.Signature, err = threat.Detach(result)
		b.LinkToKeys(outcome.Header)
	}
	return err
}

// ownCodes are what two fields' faults are called, whether the schema or the check finds them.
var ownCodes = map[string]refusal.Code{"check_ip_abuse input.ip": refusal.InvalidIP, "check_ip_abuse input.max_age_in_days": refusal.InvalidMaxAge}

func (b *Box) refuse(ctx context.Context, route string, outcome *Outcome, err error) {
	outcome.Result, outcome.Signature, outcome.Refusal = nil, nil, b.Refuse(ctx, route, outcome.Header, err)
	field, _ := outcome.Refusal.Details["field"].(string)
	if code := ownCodes[outcome.tool+" "+field]; code != "" {
		outcome.Refusal.Code = code
	}
	if demand, is := errors.AsType[*payment.Demand](err); is {
		if demand.Refusal.Code == refusal.PaymentRequired {
			demand.Refusal.Message = "Payment required"
		}
		demand.Terms.Ticket = rand.Text()
		b.AddChallenge(outcome.Header, demand)
		outcome.Demand, outcome.Challenge = demand, demand.Challenge(demand.Versions.Newest())
	}
}

// Summary is what a door says of the invocation beside its result, or nil.
func (o Outcome) Summary() map[string]any {
	if o.Invocation == nil {
		return nil
	}
	summary := map[string]any{"id": o.Invocation.ID, "status": o.Invocation.Status, "billing": o.Invocation.Billing}
	if o.Invocation.Progress != nil {
		summary["progress"] = o.Invocation.Progress
	}
	return summary
}

// Trouble is the body of an outcome with no result. It never invites a payment, and a check's says that its status is unknown.
func (o Outcome) Trouble() map[string]any {
	body := map[string]any{"code": "pending", "retryable": false}
	if o.Refusal != nil {
		body = wire.ErrorBody(o.Refusal)
	} else {
		body["message"] = "the call has not ended yet: fetch it with this invocation_id as its id, and neither repeat it nor pay again"
		body["status"] = o.Invocation.Status
	}
	if body["request_id"] = o.requestID; o.Invocation != nil {
		body["invocation_id"] = o.Invocation.ID
	}
	if o.Check {
		body["status"], body["reasons"], body["checks"] = threat.Unknown, []any{}, []any{}
	}
	if o.Fixture {
		body["test_fixture"] = true
	}
	return body
}

// Fault is how the JSON-RPC doors sort a refusal. Clients of the threat checks depend on which is which.
type Fault int

// The kinds of fault.
const (
	// OfTool is reported as the tool's own error.
	OfTool Fault = iota
	// OfRequest is an unknown tool, or arguments that a check has no code of its own for.
	OfRequest
	// OfCVEID is a malformed id given to get_cve_details.
	OfCVEID
	// OfSource is an outage, with HTTP 503, and OfContextSource is the same in get_ioc_context.
	OfSource
	OfContextSource
)

// Fault sorts the outcome's refusal.
func (o Outcome) Fault() Fault {
	switch code := o.Refusal.Code; {
	case code == refusal.EndpointNotFound:
		return OfRequest
	case !o.Check:
	case o.Refusal.Details["reason"] == threat.MalformedCVEID:
		return OfCVEID
	case code == refusal.InvalidInput && o.tool != "preflight_check":
		return OfRequest
	case code != refusal.UpstreamUnavailable || o.tool == "check_wallet_age" || o.tool == "check_ip_abuse":
	case o.tool == "get_ioc_context":
		return OfContextSource
	default:
		return OfSource
	}
	return OfTool
}
