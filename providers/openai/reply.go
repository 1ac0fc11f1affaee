package openai

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	// A reported number outside these bounds counts as not reported.
	numberLengthMax = 40
	exponentMax     = 40
	numberMax       = 1_000_000_000
)

// loosely reads on past a field of the wrong type, because compatible servers disagree on the type of nearly everything.
var loosely = json.JoinOptions(
	jsonv1.ReportErrorsWithLegacySemantics(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

type wireReply struct {
	Choices []struct {
		FinishReason string                    `json:"finish_reason"`
		Error        jsontext.Value            `json:"error"`
		Message      map[string]jsontext.Value `json:"message"`
	} `json:"choices"`
	Usage wireUsage      `json:"usage"`
	Error jsontext.Value `json:"error"`
	// Older vLLM puts an error's message at the top.
	Message string `json:"message"`
}

type wireUsage struct {
	PromptTokens     jsontext.Value `json:"prompt_tokens"`
	CompletionTokens jsontext.Value `json:"completion_tokens"`
	TotalTokens      jsontext.Value `json:"total_tokens"`
	Cost             jsontext.Value `json:"cost"`
	PromptDetails    struct {
		CachedTokens jsontext.Value `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// readCompletion sorts a 2xx body into a completion, an unreadable reply, or a failure in disguise.
func (c Client) readCompletion(body []byte) (chat.Reply, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return chat.Reply{}, capabilities.Unavailable(errors.New("HTTP 200 with an empty body"))
	}
	body, err := strictjson.Storable(body)
	if err != nil || body[0] != '{' {
		return chat.Reply{}, nil //nolint:nilerr // The zero Reply is how a Completer says "unreadable".
	}
	var wire wireReply
	_ = json.Unmarshal(body, &wire, loosely) // A field of an unexpected type stays empty, and the rest is still read.
	reply := chat.Reply{Body: body, Usage: wire.Usage.read()}

	filtered := false
	for _, choice := range wire.Choices {
		if present(choice.Error) {
			wire.Error = choice.Error
		} else if choice.FinishReason == "error" {
			wire.Error = jsontext.Value(`"finish_reason is error"`)
		}
		filtered = filtered || choice.FinishReason == "content_filter"
		for _, field := range []string{"content", "refusal", "reasoning", "reasoning_content", "tool_calls"} {
			if present(choice.Message[field]) {
				reply.OutputBytes += len(choice.Message[field]) - len(`""`)
			}
		}
	}
	worked := reply.OutputBytes > 0 || filtered || reply.Usage.CompletionTokens != nil && *reply.Usage.CompletionTokens > 0
	switch {
	case present(wire.Error):
		return chat.Reply{}, capabilities.Unavailable(fmt.Errorf("an error inside HTTP 200: %s", c.server().Redact(wire.message())))
	case len(wire.Choices) == 0 || !worked:
		return chat.Reply{}, capabilities.Unavailable(errors.New("HTTP 200 with no output"))
	}
	return reply, nil
}

func readFailure(body []byte) wireReply {
	var wire wireReply
	_ = json.Unmarshal(body, &wire, loosely) // An error page that is not JSON simply has no message.
	return wire
}

// message finds an error's text, whether the error is an object, a string or the whole reply.
func (w wireReply) message() string {
	var nested struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(w.Error, &nested, loosely) != nil {
		_ = json.Unmarshal(w.Error, &nested.Message, loosely)
	}
	if nested.Message == "" {
		return w.Message
	}
	return nested.Message
}

func present(value jsontext.Value) bool {
	switch string(value) {
	case "", "null", "false", `""`, "[]", "{}":
		return false
	default:
		return true
	}
}

func (u wireUsage) read() chat.Usage {
	usage := chat.Usage{
		PromptTokens:     count(u.PromptTokens),
		CachedTokens:     count(u.PromptDetails.CachedTokens),
		CompletionTokens: count(u.CompletionTokens),
		TotalTokens:      count(u.TotalTokens),
	}
	// Servers that do not know their cost send 0, so only a positive one is recorded.
	if cost, ok := number(u.Cost); ok && cost.IsPositive() {
		usage.Cost = new(money.Ceil(cost))
	}
	return usage
}

func count(raw jsontext.Value) *int64 {
	value, ok := number(raw)
	if !ok {
		return nil
	}
	return new(value.Ceil().IntPart())
}

// number reads a JSON number, bare or quoted, without passing through a float.
func number(raw jsontext.Value) (decimal.Decimal, bool) {
	if len(raw) == 0 || len(raw) > numberLengthMax {
		return decimal.Zero, false
	}
	value, err := decimal.NewFromString(string(bytes.Trim(raw, `"`)))
	if err != nil || value.Exponent() < -exponentMax || value.Exponent() > exponentMax {
		return decimal.Zero, false
	}
	return value, !value.IsNegative() && value.LessThan(decimal.NewFromInt(numberMax))
}
