package threat

import (
	"slices"
	"time"
)

// Status is what a check concludes. None of the three vouches for its target.
type Status string

// The three statuses.
const (
	Flagged Status = "flagged"
	Unknown Status = "unknown"
	NoFlags Status = "no_flags"
)

// The results of consulting a source.
const (
	resultOK, resultTimeout, resultError, resultSkipped = "ok", "timeout", "error", "skipped"
)

// Reason is something that was found. Programs match its code, which never changes.
type Reason struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Tool is set where several checks were merged.
	Tool string `json:"check,omitzero"`

	makes Status
}

// Check is one source that was consulted.
type Check struct {
	Source    string  `json:"source"`
	Result    string  `json:"result"`
	CheckedAt string  `json:"checked_at"`
	DataAsOf  *string `json:"data_as_of"`
	// Detail says why the result is not ok.
	Detail string `json:"detail,omitzero"`
	// RateLimited means that the source's rate limit is used up, which waiting cures.
	RateLimited bool `json:"rate_limited,omitzero"`

	// These are set in a preflight, and describe the tool that consulted the source.
	Tool      string   `json:"tool,omitzero"`
	Status    Status   `json:"status,omitzero"`
	Ms        *int64   `json:"ms,omitzero"`
	Reasons   []string `json:"reasons,omitzero"`
	RequestID string   `json:"request_id,omitzero"`

	// failure is set when a source of the operator's failed. A site that the caller named is not one.
	failure error
}

// Findings are the part that every result has.
type Findings struct {
	Status      Status     `json:"status"`
	Reasons     []Reason   `json:"reasons"`
	Checks      []Check    `json:"checks"`
	RequestID   string     `json:"request_id"`
	TestFixture bool       `json:"test_fixture,omitzero"`
	Signature   *Signature `json:"signature,omitzero"`

	// waived marks a result that is free although its sources answered.
	waived bool
}

// verdict is the one rule that gives a status. Only a check whose every source answered can have no flags.
func (f *Findings) verdict() Status {
	makes := func(status Status) bool {
		return slices.ContainsFunc(f.Reasons, func(reason Reason) bool { return reason.makes == status })
	}
	switch {
	case makes(Flagged):
		return Flagged
	case makes(Unknown) || len(f.Checks) == 0 || slices.ContainsFunc(f.Checks, func(check Check) bool { return check.Result != resultOK }):
		return Unknown
	}
	return NoFlags
}

func (f *Findings) findings() *Findings { return f }

func (f *Findings) checkedAnything() bool {
	return slices.ContainsFunc(f.Checks, func(check Check) bool { return check.Result == resultOK })
}

// sourceFailure says why no source was read, if one of the operator's is to blame.
func (f *Findings) sourceFailure() error {
	at := slices.IndexFunc(f.Checks, func(check Check) bool { return check.failure != nil })
	if at < 0 || f.checkedAnything() {
		return nil
	}
	return f.Checks[at].failure
}

// find adds a reason, once.
func (f *Findings) find(reasons ...Reason) {
	for _, reason := range reasons {
		if !slices.Contains(f.Reasons, reason) {
			f.Reasons = append(f.Reasons, reason)
		}
	}
}

func (f *Findings) merge(parts ...Findings) {
	for _, part := range parts {
		f.find(part.Reasons...)
		f.Checks = append(f.Checks, part.Checks...)
	}
}

const stampLayout = "2006-01-02T15:04:05.000Z"

// stamp is nil for a time that is not known.
func stamp(moment time.Time) *string {
	if moment.IsZero() {
		return nil
	}
	return new(moment.UTC().Format(stampLayout))
}

func orNil[Value comparable](value Value) *Value {
	if value == *new(Value) {
		return nil
	}
	return &value
}
