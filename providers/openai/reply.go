package openai

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

type wireReply struct {
	Choices []struct {
		FinishReason string                    `json:"finish_reason"`
		Error        jsontext.Value            `json:"error"`
		Message      map[string]jsontext.Value `json:"message"`
	} `json:"choices"`
	Usage wireUsage      `json:"usage"`
	Error jsontext.Value `json:"error"`
}

type wireUsage struct {
	PromptTokens     upstream.Number `json:"prompt_tokens"`
	CompletionTokens upstream.Number `json:"completion_tokens"`
	TotalTokens      upstream.Number `json:"total_tokens"`
	Cost             upstream.Number `json:"cost"`
	PromptDetails    struct {
		CachedTokens upstream.Number `json:"cached_tokens"`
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
	upstream.ReadLoosely(body, &wire)
	reply := chat.Reply{Body: body, Usage: wire.Usage.read()}

	if bytes.Contains(body, []byte(`"cost`)) {
		reply.Body = withoutCost(body)
	}
	filtered := false
	for _, choice := range wire.Choices {
		if upstream.Present(choice.Error) {
			wire.Error = choice.Error
		} else if choice.FinishReason == "error" {
			wire.Error = jsontext.Value(`"finish_reason is error"`)
		}
		filtered = filtered || choice.FinishReason == "content_filter"
		for _, field := range append([]string{"tool_calls"}, textFields...) {
			if upstream.Present(choice.Message[field]) {
				reply.OutputBytes += len(choice.Message[field]) - len(`""`)
			}
		}
	}
	worked := reply.OutputBytes > 0 || filtered || reply.Usage.CompletionTokens != nil && *reply.Usage.CompletionTokens > 0
	switch {
	case upstream.Present(wire.Error):
		err = fmt.Errorf("an error inside HTTP 200: %s", c.server().Redact(upstream.TextOf(wire.Error)))
	case len(wire.Choices) == 0 || !worked:
		err = errors.New("HTTP 200 with no output")
	default:
		return reply, nil
	}
	return chat.Reply{}, capabilities.Billed(capabilities.Unavailable(err), reply.Usage.Cost)
}

func (u wireUsage) read() chat.Usage {
	return chat.Usage{
		PromptTokens: u.PromptTokens.Count(), CachedTokens: u.PromptDetails.CachedTokens.Count(),
		CompletionTokens: u.CompletionTokens.Count(), TotalTokens: u.TotalTokens.Count(), Cost: u.Cost.Cost(),
	}
}

// costFields of a usage say what the operator paid, which callers must not take for their charge.
var costFields = []string{"cost", "cost_details"}

func withoutCost(completion []byte) []byte {
	var fields map[string]jsontext.Value
	if upstream.ReadLoosely(completion, &fields); fields["usage"].Kind() != jsontext.KindBeginObject {
		return completion
	}
	fields["usage"] = without(fields["usage"], costFields...)
	text, _ := capabilities.Encode(fields) // It has just been read.
	return text
}

func without(object []byte, names ...string) jsontext.Value {
	var fields map[string]jsontext.Value
	upstream.ReadLoosely(object, &fields)
	for _, name := range names {
		delete(fields, name)
	}
	text, _ := capabilities.Encode(fields) // It has just been read.
	return text
}
