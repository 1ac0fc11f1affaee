package threat

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Panel runs checks as parts of a larger call, through the catalogue's own entries, so the operator's switches hold for them.
type Panel struct {
	Catalog *capabilities.Catalog
	Checker *Checker
}

// Part is what one check gave. One that failed is Unknown, and has an Error in place of a Result.
type Part struct {
	Tool   string `json:"tool"`
	Status Status `json:"status"`
	// Result is signed for these Arguments.
	Arguments json.RawMessage `json:"arguments"`
	Result    json.RawMessage `json:"result,omitzero"`
	Error     *PartError      `json:"error,omitzero"`

	// Reasons and Checks are the result's, each marked with the tool.
	Reasons []Reason `json:"-"`
	Checks  []Check  `json:"-"`
}

// PartError is a refusal.
type PartError struct {
	Code    refusal.Code `json:"code"`
	Message string       `json:"message"`
}

// Answered reports whether any source did.
func (p Part) Answered() bool { return (&Findings{Checks: p.Checks}).checkedAnything() }

// Busy reports whether a source's rate limit was used up, which waiting cures.
func (p Part) Busy() bool {
	return slices.ContainsFunc(p.Checks, func(check Check) bool { return check.RateLimited })
}

// Sum gives the status, reasons and checks of some parts together, by the one rule.
func Sum(parts []Part) (sum Findings) {
	for _, part := range parts {
		sum.merge(Findings{Reasons: part.Reasons, Checks: part.Checks})
	}
	sum.Status = sum.verdict()
	return sum
}

// Find returns a check that only reads, and is about a target.
func (p *Panel) Find(name string) (*capabilities.Entry, bool) {
	at := slices.IndexFunc(tools, func(each tool) bool { return each.name == name })
	if at < 0 || slices.Contains([]string{submitTool.name, verifyTool.name, feedTool.name}, name) {
		return nil, false
	}
	entry, err := p.Catalog.Find(tools[at].id())
	return entry, err == nil
}

// Vet returns a check's refusal of some arguments, if it has one. A check that the operator has withheld refuses none.
func (p *Panel) Vet(name string, arguments []byte) error {
	entry, _ := p.Find(name)
	if entry == nil || entry.Description.UnavailableReason != "" {
		return nil
	}
	_, err := entry.Price(arguments)
	// This check judges an address's form only when it runs.
	var screened struct{ Address string }
	if err == nil && name == sanctionsTool.name && json.Unmarshal(arguments, &screened) == nil {
		if problem := AddressProblem(AddressKey(Pasted(screened.Address))); problem != "" {
			return anyAddress.invalid(problem)
		}
	}
	return err
}

// Ask runs a check for a job, and charges nothing.
func (p *Panel) Ask(ctx context.Context, job capabilities.Job, name string, arguments []byte) Part {
	part := Part{Tool: name, Arguments: arguments}
	var found Findings
	result, err := p.run(ctx, job, name, arguments)
	if err == nil {
		part.Result, err = result, json.Unmarshal(result, &found)
	}
	if err != nil {
		part.Error, found = partError(ctx, err), Findings{Status: Unknown}
		now, _ := p.Checker.Now(context.WithoutCancel(ctx)) // Failing that, it has no time.
		found.Checks = []Check{{Source: name, Result: resultError, CheckedAt: *cmp.Or(stamp(now), new("")), Detail: part.Error.Message}}
		if refused := refusal.From(err); refused != nil {
			found.Checks[0].RateLimited = refused.Details["reason"] == sourceRateLimited
		}
	}
	if part.Status = found.Status; part.Status == Unknown {
		found.Reasons = append(found.Reasons, partIncomplete)
	}
	for _, reason := range found.Reasons {
		// What a reason makes of a status is not on the wire.
		if at := slices.IndexFunc(allReasons, func(known Reason) bool { return known.Code == reason.Code }); at >= 0 {
			reason.makes = allReasons[at].makes
		}
		reason.Tool = name
		part.Reasons = append(part.Reasons, reason)
	}
	for _, check := range found.Checks {
		check.Tool = name
		part.Checks = append(part.Checks, check)
	}
	return part
}

// ownBilling matches what a check says of its own bill and request, which is untrue of the call that it is a part of.
var ownBilling = regexp.MustCompile(`,? and nothing was charged|\. request_id: .*$`)

func partError(ctx context.Context, err error) *PartError {
	refused := refusal.From(err)
	if refused == nil || ctx.Err() != nil {
		return &PartError{refusal.UpstreamUnavailable, "the check did not finish"}
	}
	return &PartError{refused.Code, ownBilling.ReplaceAllString(refused.Message, "")}
}

func (p *Panel) run(ctx context.Context, job capabilities.Job, name string, arguments []byte) ([]byte, error) {
	entry, found := p.Find(name)
	if !found {
		return nil, refusal.New(refusal.EndpointNotFound, "this gateway no longer has that check")
	}
	offer, err := entry.Price(arguments)
	if err != nil {
		return nil, err
	}
	plan := offer.Fit(offer.Most)
	terms, err := capabilities.Encode(plan.Terms)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, plan.Timeout)
	defer cancel()
	outcome, err := entry.Run(ctx, capabilities.Job{RequestID: job.RequestID, Input: arguments, Terms: terms})
	return outcome.Result, err
}
