package invocation

import (
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// A call whose work goes on at its provider is parked between polls. It keeps the provider's slot and has no worker.
const (
	// The pause between polls is a fraction of the job's age, within these bounds.
	pollPauseFirst, pollPauseLast = time.Second, 30 * time.Second
	pollPauseDivisor              = 10
	// pollTimeMax allows for copying a large file.
	pollTimeMax = 10 * time.Minute
	// jobGrace is how long past its timeout a job is still polled, so that it can be stopped and what it made collected.
	jobGrace = 2 * time.Minute
)

func timesOutAt(call *store.Call) time.Time {
	return call.StartedAt.Add(time.Duration(call.TimeoutSec) * time.Second)
}

// park leaves a call until its next poll, or ends it if it has had its last.
func (b *batch) park(call *store.Call, pending capabilities.Pending) error {
	now, timeout, first := b.Now(), timesOutAt(call), call.Job == ""
	if !first && !now.Before(timeout.Add(jobGrace)) {
		return b.giveUp(call)
	}
	pause := min(max(now.Sub(*call.StartedAt)/pollPauseDivisor, pollPauseFirst), pollPauseLast, max(timeout.Sub(now), pollPauseFirst))
	if first {
		// With no worker anywhere for this long, the job is given up unseen.
		call.DeadlineAt, pause = timeout.Add(queueWaitMax), 0
		b.queued = append(b.queued, call.Ref())
	}
	call.Job = pending.Handle
	b.leaveUntil(call, now.Add(max(pause, pending.After)))
	return nil
}

// leaveUntil takes a call with a job from its worker, which it fences out.
func (b *batch) leaveUntil(call *store.Call, poll time.Time) {
	call.Owner, call.Attempt, call.QueuedAt = "", "", poll
	b.Update(call)
}

// resume gives a parked call to a worker, if its poll is due.
func (b *batch) resume(call *store.Call, owner, attempt string) {
	if call.FinishedAt == nil && call.Attempt == "" && !b.Now().Before(call.QueuedAt) {
		call.Owner, call.Attempt = owner, attempt
		b.Update(call)
	}
}

// awaitCost shows a stored result while its bill may still change.
func (b *batch) awaitCost(call *store.Call, pending capabilities.Pending) error {
	if call.Status == Running {
		b.Slots(call).Free()
	}
	call.Status, call.ErrorCode = Unknown, refusal.CostUnknown
	call.ErrorMessage = "the result is here and its cost is not final yet: read this call again shortly, and do not make another"
	return b.park(call, pending)
}

// giveUp ends a job that will not be asked again. One whose result was delivered is charged its last known bill.
func (b *batch) giveUp(call *store.Call) error {
	if call.Status == Unknown {
		call.Bill.Estimated = true
		return b.charge(call)
	}
	noteTimeout(call)
	return b.fail(call, timedOut(call))
}
