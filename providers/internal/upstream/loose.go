package upstream

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/ledger/money"
)

// A reported number outside these bounds counts as not reported.
const (
	numberLengthMax = 40
	exponentMax     = 40
	countMax        = 1_000_000_000_000
	costMax         = 1_000_000_000
)

var loosely = json.JoinOptions(
	jsonv1.ReportErrorsWithLegacySemantics(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ReadLoosely leaves a field of the wrong type empty and reads on, because upstreams disagree on the type of nearly everything.
func ReadLoosely(body []byte, into any) { _ = json.Unmarshal(body, into, loosely) }

// Present reports whether a field has anything in it.
func Present(value jsontext.Value) bool {
	switch string(value) {
	case "", "null", "false", `""`, "[]", "{}":
		return false
	default:
		return true
	}
}

// Message finds an error's text in a body, wherever the common formats put it. Failing that it is the body.
func Message(body []byte) string {
	var reply struct {
		Error   jsontext.Value `json:"error"`
		Detail  jsontext.Value `json:"detail"`
		Message string         `json:"message"`
	}
	ReadLoosely(body, &reply)
	return cmp.Or(TextOf(reply.Error), TextOf(reply.Detail), reply.Message, string(body))
}

// TextOf finds the words of an error that is a string, an object or a list of objects.
func TextOf(failure jsontext.Value) (text string) {
	var list []jsontext.Value
	if ReadLoosely(failure, &list); len(list) > 0 {
		failure = list[0]
	}
	var object struct {
		Message string `json:"message"`
		Msg     string `json:"msg"`
	}
	ReadLoosely(failure, &object)
	ReadLoosely(failure, &text)
	return cmp.Or(object.Message, object.Msg, text)
}

// Number is a JSON number, bare or quoted, that never passes through a float. Anything else reads as not reported.
type Number struct {
	value    decimal.Decimal
	reported bool
}

// UnmarshalJSON never fails.
func (n *Number) UnmarshalJSON(raw []byte) error {
	if *n = (Number{}); len(raw) <= numberLengthMax {
		value, err := decimal.NewFromString(string(bytes.Trim(raw, `"`)))
		*n = Number{value, err == nil && value.Exponent() >= -exponentMax && value.Exponent() <= exponentMax}
	}
	return nil
}

// Decimal returns the number, and whether it was reported.
func (n Number) Decimal() (decimal.Decimal, bool) { return n.value, n.reported }

// Count is nil unless the number is a plausible count.
func (n Number) Count() *int64 {
	if !n.reported || n.value.IsNegative() || !n.value.LessThan(decimal.NewFromInt(countMax)) {
		return nil
	}
	return new(n.value.Ceil().IntPart())
}

// Float is for ratings and coordinates.
func (n Number) Float() *float64 {
	if !n.reported {
		return nil
	}
	return new(n.value.InexactFloat64())
}

// Cost is nil for zero too, which servers send when they do not know.
func (n Number) Cost() *money.Money {
	if !n.reported || !n.value.IsPositive() || !n.value.LessThan(decimal.NewFromInt(costMax)) {
		return nil
	}
	return new(money.Ceil(n.value))
}
