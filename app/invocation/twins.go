package invocation

import (
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
)

// A request with no idempotency key may be a retry. Its twins are the identical calls of its key that have not been
// answered, and it joins one whose caller has gone.

const (
	// holderSilenceMax is how long a process may go without a beat before a retry takes it for frozen.
	holderSilenceMax = 2 * beatEvery
	// noticeTime is how long after a beat a process that has just thawed has to notice who left meanwhile.
	noticeTime = 400 * time.Millisecond
	// twinWaitMax bounds a retry's wait to hear from the holders of its twins. Their silence ends it sooner.
	twinWaitMax = holderSilenceMax + 2*beatEvery
)

// twinAsker is a request that looks for a call to join.
type twinAsker struct {
	// process is the one that holds the request, and since is when it first looked.
	process string
	since   time.Time
	// retry means that the client may have tried this request before.
	retry bool
}

// choose returns the call to join, or nothing if the request is a new call. Unsure means that it must ask again:
// a retry's earlier try may be held by a process that has not said yet that its caller left.
func (a twinAsker) choose(twins []store.Twin, now time.Time) (callID string, unsure bool) {
	for _, twin := range twins {
		if twin.CallerGone {
			return twin.CallID, false
		}
	}
	if !a.retry {
		return "", false
	}
	for _, twin := range twins {
		silence := now.Sub(twin.HolderBeatAt)
		switch {
		case twin.Holder == a.process:
			// This process needs no beat to know that it is running.
			unsure = unsure || now.Sub(a.since) < noticeTime
		case twin.HolderBeatAt.After(a.since):
			unsure = unsure || silence < noticeTime
		case silence >= holderSilenceMax:
			return twin.CallID, false
		default:
			unsure = true
		}
	}
	return "", unsure
}
