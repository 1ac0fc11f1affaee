package invocation

import (
	"errors"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities/finding"
	"github.com/agentpay/agentpay/internal/clip"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const causeRunesMax = 300

// FailedAttempt is how a call fared on a provider that did not serve it.
type FailedAttempt = store.FailedAttempt

// noteAttempt keeps on a call what came of an attempt: its verdict, its cost, and the cause of any failure.
func noteAttempt(call *store.Call, ended ending) {
	switch {
	case ended.pending != nil:
	case ended.failure != nil:
		noteFailure(call, ended)
	default:
		call.NoteDelivery(ended.outcome.UpstreamCost)
		noteFinding(call, ended.finding)
		if cause := ended.outcome.SourceFailure; cause != nil {
			call.NoteFailure(FailedAttempt{Code: refusal.UpstreamUnavailable, Cause: storableCause(cause.Error())})
		}
	}
}

func noteFailure(call *store.Call, ended ending) {
	code := ended.failure.Code
	// Once a result is stored only its bill is being asked for. The two codes are no provider's doing.
	if call.Status == Unknown || code == refusal.Cancelled || code == refusal.StartLost {
		return
	}
	cause := ended.failure.Message
	if private := errors.Unwrap(ended.failure); private != nil && code != refusal.ExecutionInterrupted {
		cause = private.Error()
	}
	call.NoteFailure(FailedAttempt{
		Code: code, Cause: storableCause(cause), Cost: ended.cost, SiteFailed: ended.siteFailed,
		MayBeBilled: call.Job != "" || ended.providerFailed && !ended.tryAgain,
	})
}

func noteFinding(call *store.Call, found finding.Finding) {
	if found.Verdict != "" {
		call.Verdict = found.Verdict
	}
	if found.NoAnswer {
		call.NoteFailure(FailedAttempt{Code: refusal.UpstreamRejected, Cause: storableCause(found.Reasons[0])})
	}
}

// noteTimeout records work that was given up with no last word from its provider.
func noteTimeout(call *store.Call) {
	failure := timedOut(call)
	call.NoteFailure(FailedAttempt{Code: failure.Code, Cause: failure.Message, MayBeBilled: true})
}

func storableCause(cause string) string {
	return strictjson.StorableText(clip.Runes(cause, causeRunesMax))
}
