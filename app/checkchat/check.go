package checkchat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/clip"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	checkTimeMax      = 10 * time.Second
	argumentsBytesMax = 16 << 10
	argumentsDepthMax = 4
	nameBytesMax      = 64

	// limitReached is the code of a call that was not run, and interrupted that of one whose end was not seen.
	limitReached, interrupted refusal.Code = "check_limit_reached", "interrupted"
)

// Status is how a check stands.
type Status string

// The first three are a result's own. The others have no result.
const (
	Flagged         = Status(threat.Flagged)
	NoFlags         = Status(threat.NoFlags)
	Unknown         = Status(threat.Unknown)
	Running  Status = "running"
	Failed   Status = "failed"
	TimedOut Status = "timed_out"
	Refused  Status = "refused"
	NotRun   Status = "not_run"
)

// Check is one call that the model asked for, whether or not it was run.
type Check struct {
	RequestID string `json:"request_id"`
	Tool      string `json:"tool"`
	// Name is in plain words, and never the model's. Target is shortened.
	Name   string `json:"name"`
	Target string `json:"target"`
	Status Status `json:"status"`
	// Code and Problem say why it gave no answer. A flagged one has them if a part of it gave none.
	Code    string `json:"code,omitzero"`
	Problem string `json:"problem,omitzero"`
	// Ms is nil unless it has run.
	Ms      *int64          `json:"ms,omitzero"`
	Fixture bool            `json:"test_fixture"`
	Fields  []Field         `json:"fields"`
	Reasons []threat.Reason `json:"reasons"`
	Sources []threat.Check  `json:"checks"`
	// Arguments are a string if they were not JSON. Result is as it was signed.
	Arguments json.RawMessage `json:"arguments"`
	Result    json.RawMessage `json:"result,omitzero"`
}

// admit decides on a call, and returns the means to run it if it may be run.
func (t *turn) admit(asked call, roundsLeft int) (Check, func(context.Context) Check) {
	arguments, unreadable := asked.arguments()
	check := Check{RequestID: uuid.NewString(), Tool: clip.Bytes(asked.Function.Name, nameBytesMax), Status: Running, Arguments: arguments}
	at := slices.IndexFunc(t.offered, func(sold capabilities.Description) bool { return sold.Tool == asked.Function.Name })
	if at < 0 {
		check.Name, check.Target = "Tool not offered", shorten(check.Tool)
		return check.ended(Refused, refusal.PolicyDenied, "the chat runs only the read-only checks that it lists"), nil
	}
	check.Name, check.Target = t.offered[at].Name, targetOf(check.Tool, arguments)
	if t.started == t.policy.checksMax || roundsLeft == 0 {
		return check.ended(NotRun, limitReached, "this message has used up its checks: ask for this one in another"), nil
	}
	entry, err := t.catalog.Find(t.offered[at].ID)
	if err = errors.Join(unreadable, err); err != nil {
		return t.failed(check, err), nil
	}
	offer, err := entry.Price(arguments)
	if err != nil {
		return t.failed(check, err), nil
	}
	t.started++
	check.Fixture = offer.Fixture
	return check, func(ctx context.Context) Check { return t.run(ctx, check, entry, offer) }
}

// arguments are always JSON, even with an error.
func (c call) arguments() (json.RawMessage, error) {
	text := string(c.Function.Arguments)
	_ = json.Unmarshal(c.Function.Arguments, &text) // Some servers send the object itself, and not a string of it.
	if len(text) <= argumentsBytesMax {
		if normal, err := strictjson.Normalize([]byte(text), argumentsDepthMax); err == nil && normal[0] == '{' {
			return normal, nil
		}
	}
	return encoded(clip.Bytes(text, argumentsBytesMax)), refusal.Invalid("arguments", "must be one well-formed JSON object of at most %d KiB", argumentsBytesMax>>10)
}

// run takes the path of a check that nobody pays for: no hold, no row and no allowance, and the bill is dropped.
func (t *turn) run(ctx context.Context, check Check, entry *capabilities.Entry, offer capabilities.Offer) (ended Check) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeMax)
	defer cancel()
	began := time.Now()
	defer func() {
		// This goroutine is not the request's, so nothing above it would recover.
		if cause := recover(); cause != nil {
			ended = t.failed(check, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		ended.Ms = new(time.Since(began).Milliseconds())
	}()
	outcome, err := t.invocations.RunInline(ctx, entry, offer, capabilities.Job{Input: check.Arguments, RequestID: check.RequestID})
	if err == nil {
		err = check.read(outcome.Result)
	}
	switch {
	case err == nil:
		return check
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		t.log.Warn("a check in the chat timed out", "request", check.RequestID, "tool", check.Tool, "error", err)
		return check.ended(TimedOut, refusal.UpstreamTimeout, "it did not answer in time: ask again later")
	}
	return t.failed(check, err)
}

func (t *turn) failed(check Check, err error) Check {
	refused := refusal.From(err)
	if refused == nil {
		t.log.Error("a check in the chat failed", "request", check.RequestID, "tool", check.Tool, "error", err)
		refused = refusal.New(refusal.Internal, "the gateway failed: its log has the cause, under this request_id")
	}
	return check.ended(Failed, refused.Code, strings.TrimSuffix(refused.Message, ". request_id: "+check.RequestID))
}

func (c Check) ended(status Status, code refusal.Code, problem string) Check {
	c.Status, c.Code, c.Problem = status, string(code), problem
	return c
}

// read takes a result in. Any status but the two that are answers is unknown.
func (c *Check) read(result json.RawMessage) error {
	var found threat.Findings
	if err := json.Unmarshal(result, &found); err != nil {
		return fmt.Errorf("read the result: %w", err)
	}
	c.Result, c.Reasons, c.Sources, c.Fields = result, found.Reasons, found.Checks, fieldsOf(c.Tool, result)
	if c.Status = Status(found.Status); !c.answered() {
		c.Status = Unknown
	}
	if c.Code, c.Problem = c.whyUnfinished(); c.Status == Unknown && c.Code == "" {
		c.Code, c.Problem = "no_source", "no source was consulted"
	}
	return nil
}

func (c Check) answered() bool { return c.Status == Flagged || c.Status == NoFlags }

// whyUnfinished prefers a reason's code. Most unknown results have none, only a source that did not answer.
func (c Check) whyUnfinished() (code, problem string) {
	if reason, found := c.reasonThatMakes(threat.Unknown); found {
		return reason.Code, reason.Message
	}
	for _, source := range c.Sources {
		if source.Result != "ok" {
			return "source_" + source.Result, source.Source + ": " + source.Detail
		}
	}
	return "", ""
}

// reasonThatMakes gives a reason as it was declared, without the address or id that a result puts before its message.
func (c Check) reasonThatMakes(status threat.Status) (threat.Reason, bool) {
	declared := threat.Reasons()
	for _, given := range c.Reasons {
		if at := slices.IndexFunc(declared, func(reason threat.Reason) bool { return reason.Code == given.Code && reason.Makes() == status }); at >= 0 {
			return declared[at], true
		}
	}
	return threat.Reason{}, false
}
