package capabilities

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// ResultBytesMax is the largest result that the gateway stores.
const ResultBytesMax = 15 << 20

// Job is one attempt at a call.
type Job struct {
	// InvocationID is empty for an inline call.
	InvocationID, Provider string
	// RequestID is that of the request that made the call, and AccountID is empty if it had no key.
	RequestID, AccountID string
	// Input and Terms are JSON.
	Input, Terms []byte
	Hold         money.Money
	// Handle is from an earlier attempt's Pending. With one, the work has been started and must not be started again.
	Handle string
	// Left is what remains of the call's timeout. A job with a Handle and none left should be stopped.
	Left time.Duration
	// Delivered means that the result is already stored, and only the final bill is wanted.
	Delivered bool
	Media     MediaStore
	// Report shows the caller how far the work has got. It is not for concurrent use, and an inline call has none.
	Report func(done, total int)
	// Listener is set if the caller wants the output as it is made.
	Listener *Listener
	// Visitor is what an inline call knows of its request, in a type of its capability's.
	Visitor any
}

// Listener is a caller that reads a stream.
type Listener struct {
	// Send passes on one piece, as JSON.
	Send func(piece []byte) error
	// Gone is closed when the caller has left.
	Gone <-chan struct{}
}

// Abandoned is the error of a stream whose caller left before there was any output.
func Abandoned() *refusal.Error {
	return refusal.New(refusal.Cancelled, "the caller left before the stream began; nothing was charged")
}

// FixtureTerms are the part of a call's terms that says whether its input is a test fixture.
type FixtureTerms struct {
	Fixture bool `json:"test_fixture,omitzero"`
}

// Citing ends a refusal's message with its request's id.
func Citing(err error, requestID string) error {
	if refused := refusal.From(err); refused != nil {
		refused.Message = strings.TrimSuffix(refused.Message, ".") + ". request_id: " + requestID
	}
	return err
}

// Outcome is a delivered result and its bill. The gateway clamps the price to the caller's limits.
type Outcome struct {
	Result json.RawMessage
	Bill   Bill
	// UpstreamCost is what the provider says the operator paid, if it says.
	UpstreamCost *money.Money
	// TooLarge marks a result that was not read to its end because it could never be stored.
	TooLarge bool
	// SourceFailure is set when the result says only that the operator's sources failed. It is for operators alone.
	SourceFailure error
	// Provisional is set while the bill may still change. The result is delivered, and the job is asked again.
	Provisional *Pending
}

// Pending is the error of work that goes on at the provider. The gateway stores the handle, frees the worker,
// and runs the job again later in any process.
type Pending struct {
	Handle string
	// After is the shortest pause worth making.
	After time.Duration
}

func (*Pending) Error() string { return "the work has not finished" }

// ErrTooLarge is the error of work whose result was not read to its end, because it could never be stored.
var ErrTooLarge = errors.New("the result is too large")

// These say what follows from the error of a Run that wraps them.
var (
	// ErrProvider counts against the provider's health.
	ErrProvider = errors.New("the provider failed")
	// ErrSite blames the site that the caller named, so the attempt is not shown as its provider's failure.
	ErrSite = errors.New("the site failed")
	// ErrTryAgain moves the call to its next provider, or with a Handle asks the same one later.
	ErrTryAgain = errors.New("it may be tried again")
	// ErrTimedOut ends the call as timed out.
	ErrTimedOut = errors.New("the work did not finish in time")
)

// marked is a cause with some of the errors above, whose words it leaves out of the log.
type marked struct {
	error
	marks []error
}

func (m marked) Unwrap() []error { return append(m.marks, m.error) }

// Mark adds ErrProvider, ErrSite or ErrTryAgain to an error.
func Mark(err error, marks ...error) error { return marked{err, marks} }

// Unavailable reports trouble that is the operator's: a provider that is down, refuses our key or sends nothing.
// The cause is logged and never shown, since it may describe the operator's account.
func Unavailable(cause error) error { return Mark(Lost(cause), ErrTryAgain) }

// Lost is Unavailable for work that the provider may have accepted and billed, so that no other is asked.
func Lost(cause error) error {
	return Mark(refusal.New(refusal.ProviderUnavailable,
		"no provider could serve the call, and nothing was charged: try again later with a new Idempotency-Key").Because(cause), ErrProvider)
}

// Rejected reports a request that the provider refused for what it asks. The words are shown to the caller.
func Rejected(words string) error {
	return refusal.New(refusal.UpstreamRejected, "the provider refused the input (%s). Nothing was charged: change the input, and use a new Idempotency-Key",
		words)
}
