package drill

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/agentpay/agentpay/cmd/bench/internal/drill/check"
	"github.com/agentpay/agentpay/internal/chores"
)

const (
	callsPath              = "/agent/v1/invocations"
	wideModel, narrowModel = "wide", "narrow"
	followEvery            = 500 * time.Millisecond
	// maxCharge is above every hold and below an inflated price.
	maxCharge = 700

	searchPercent, maxChargePercent, cancelPercent, twinPercent, replayPercent = 25, 30, 6, 3, 8
	// The rest of the calls use the key that has no limits.
	childPercent, poorPercent, dailyPercent = 18, 8, 6
)

// outcomeEvents counts calls by their error's code, or their refusal's reason.
var outcomeEvents = map[string]event{
	"upstream_timeout": timedOut, "provider_unavailable": providerFailed, "cancelled": cancelled,
	"budget": budgetMet, "daily_limit": dailyLimitMet, "insufficient_funds": walletEmpty,
}

// purchase is one idempotency key, from its first try until its client knows how it ended.
type purchase struct {
	action
	key     *key
	create  request
	cancels bool
	told    check.Request
	last    reply
}

func (a action) call(ctx context.Context) {
	p := a.plan()
	first, cancel := context.WithTimeout(ctx, answerTimeMax)
	defer cancel()
	if p.send(first); p.last.ID != "" {
		p.record.note(acknowledged)
		if p.cancels {
			p.cancel(first)
		}
	}
	if !p.open() {
		p.conclude(first)
		return
	}
	p.aside(ctx, func(ctx context.Context) error {
		for p.open() && chores.Pause(ctx, followEvery) {
			p.hear(p.caller.ask(ctx, request{method: http.MethodGet, path: callsPath + "/" + p.last.ID, secret: p.key.secret}))
		}
		p.conclude(ctx)
		return nil
	})
}

func (a action) chooseKey() *key {
	switch roll := a.dice.IntN(100); {
	case roll < childPercent:
		return a.tenant.child.Load()
	case roll < childPercent+poorPercent:
		return a.tenant.poor
	case roll < childPercent+poorPercent+dailyPercent:
		return a.tenant.dailyKey()
	}
	return a.tenant.free
}

func (a action) plan() *purchase {
	p := &purchase{action: a, cancels: a.chance(cancelPercent)}
	p.key = a.chooseKey()
	p.told = check.Request{Name: fmt.Sprint("call-", a.number), Key: p.key.id, Search: a.chance(searchPercent)}
	model, header := wideModel, http.Header{"Idempotency-Key": {p.told.Name}}
	if p.cancels {
		model = narrowModel
	} else {
		header.Set("Prefer", "wait=1")
	}
	fields := fmt.Sprintf(`"endpoint":"llm.chat.v1","input":{"model":%q,"messages":[{"role":"user","content":%q}],"max_tokens":%d}`,
		model, p.told.Name, completionTokensMax)
	if p.told.Search {
		fields = fmt.Sprintf(`"endpoint":"web.search.v1","input":{"query":%q}`, p.told.Name)
	}
	if a.chance(maxChargePercent) {
		p.told.MaxCharge = maxCharge
		fields += fmt.Sprintf(`,"max_charge":%q`, dollars(maxCharge))
	}
	p.create = request{method: http.MethodPost, path: callsPath, secret: p.key.secret, header: header, body: "{" + fields + "}"}
	return p
}

// send makes the call, and sometimes sends it twice at once.
func (p *purchase) send(ctx context.Context) {
	if !p.chance(twinPercent) {
		p.hear(p.caller.ask(ctx, p.create))
		return
	}
	var twins sync.WaitGroup
	var got [2]reply
	var answered [2]bool
	for i := range got {
		twins.Go(func() { got[i], answered[i] = p.caller.ask(ctx, p.create) })
	}
	twins.Wait()
	p.record.note(sentTwiceAtOnce)
	// Nobody knows which was decided first, so they are heard in the one order that can be right: refused, open, ended.
	for _, bills := range [][2]string{{"", ""}, {"authorized", "authorized"}, {"settled", "released"}} {
		for i := range got {
			if bill := got[i].Billing.Status; bill == bills[0] || bill == bills[1] {
				p.hear(got[i], answered[i])
			}
		}
	}
}

func (p *purchase) cancel(ctx context.Context) {
	got, answered := p.caller.ask(ctx, request{method: http.MethodPost, path: callsPath + "/" + p.last.ID + "/cancel", secret: p.key.secret})
	if got.Code == "run_not_cancellable" {
		p.record.note(cancelTooLate)
		return
	}
	p.hear(got, answered)
}

func (p *purchase) open() bool { return p.last.Billing.Status == "authorized" }

func (p *purchase) hear(got reply, answered bool) {
	p.told.Named = append(p.told.Named, got.named...)
	if p.told.Doubted = p.told.Doubted || got.doubted; !answered {
		return
	}
	p.last, p.told.Answers = got, append(p.told.Answers, got.answer())
}

func (r reply) answer() check.Answer {
	if r.ID == "" {
		return check.Answer{Refusal: cmp.Or(r.Reason, r.Code, fmt.Sprint("HTTP ", r.httpStatus))}
	}
	return check.Answer{
		ID: r.ID, Status: r.Status, Bill: r.Billing.Status, Reply: string(replyMark.Find(r.Result)),
		Reserved: millionths(r.Billing.Reserved), Charged: millionths(r.Billing.Charged),
	}
}

// conclude sometimes replays the call, and then hands in all that was heard.
func (p *purchase) conclude(ctx context.Context) {
	if p.last.ID != "" && p.chance(replayPercent) {
		p.hear(p.caller.ask(ctx, p.create))
		p.record.note(replayed)
	}
	p.record.with(func(seen *check.Evidence) { seen.Requests = append(seen.Requests, p.told) })

	switch outcome, counted := outcomeEvents[cmp.Or(p.last.Error.Code, p.last.Reason, p.last.Code)]; {
	case counted:
		if p.record.note(outcome); outcome == dailyLimitMet {
			p.tenant.moveOn(p.key)
		}
	case p.last.Status == "succeeded" && p.told.Search:
		p.record.note(searchCharged)
	case p.last.Status == "succeeded":
		if p.record.note(chatCharged); millionths(p.last.Billing.Charged) > millionths(p.last.Billing.Reserved) {
			p.record.note(chargedAboveHold)
		}
	}
}
