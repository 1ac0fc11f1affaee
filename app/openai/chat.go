package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/refusal"
)

// unsent are about the caller's account at OpenAI, or would change the price. They change no answer, so they are dropped.
var unsent = []string{"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"}

func (d door) chat(c echo.Context, caller account.Caller) error {
	asked, err := d.read(c, d.ReadLargeBody)
	if err != nil {
		return err
	}
	var streamed bool
	var options struct {
		IncludeUsage bool `json:"include_usage"`
	}
	choices := 1
	if err := cmp.Or(asked.take("stream", &streamed), asked.take("stream_options", &options), asked.take("n", &choices)); err != nil {
		return err
	}
	if choices != 1 {
		return refusal.Invalid("n", "must be 1, since a hold covers one completion: make a request for each")
	}
	if string(asked["modalities"]) == `["text"]` {
		delete(asked, "modalities")
	}
	if limit, given := asked["max_completion_tokens"]; given {
		asked["max_tokens"] = limit
	}
	for _, name := range append(unsent, "max_completion_tokens") {
		delete(asked, name)
	}
	request, err := d.request(c, caller, chat.ID, asked)
	if err != nil {
		return err
	}
	if streamed {
		return d.stream(c, request, options.IncludeUsage)
	}
	made, err := d.buy(c, request)
	if err != nil {
		return err
	}
	completion, err := completionOf(made)
	if err != nil {
		return err
	}
	return wire.Answer(c, http.StatusOK, completion)
}

// completionOf reads a call's result, and is the error that a stub stands for. A broken stream has both.
func completionOf(made invocation.Invocation) (completion map[string]any, err error) {
	var read struct {
		Trouble string                     `json:"agentpay_error"`
		Status  int                        `json:"status"`
		Message string                     `json:"message"`
		Usage   map[string]json.RawMessage `json:"usage"`
	}
	var members map[string]json.RawMessage
	_ = errors.Join(json.Unmarshal(made.Result, &read), json.Unmarshal(made.Result, &members)) // What an upstream spelt otherwise is missing.
	completion = map[string]any{"id": made.ID, "object": "chat.completion", "created": made.CreatedAt}
	for name, value := range members {
		completion[name] = value
	}
	usage := countedTokens(made)
	for name, value := range read.Usage {
		usage[name] = value
	}
	switch completion["usage"] = withCharge(usage, made); read.Trouble {
	case "":
		return completion, nil
	case chat.UpstreamStatus:
		err = refusal.New(refusal.UpstreamRejected, "the provider refused the request with HTTP %d: %s", read.Status, read.Message)
	case chat.StreamBroken:
		err = refusal.New(refusal.ExecutionInterrupted, "the stream broke off, and what it had made was charged: %s has it", made.ID)
	default:
		err = refusal.New(refusal.ProviderUnavailable, "the provider's reply could not be delivered (%s): %s has its bill", read.Trouble, made.ID)
	}
	return completion, final{err}
}

// countedTokens are the billed ones, for an upstream that reports none.
func countedTokens(made invocation.Invocation) map[string]any {
	var prompt, completion int64
	for _, item := range cmp.Or(made.Billing.Breakdown, &invocation.Breakdown{}).Items {
		switch item.Unit {
		case "prompt_token", "cached_prompt_token":
			prompt += item.Quantity.IntPart()
		case "completion_token":
			completion += item.Quantity.IntPart()
		}
	}
	return map[string]any{"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
}

// chunkOf makes a chunk that belongs to a completion.
func chunkOf(completion map[string]any, choices []any) map[string]any {
	return map[string]any{"id": completion["id"], "object": "chat.completion.chunk", "created": completion["created"], "model": completion["model"], "choices": choices}
}

// asDeltas turns a whole completion's choices into those of one chunk.
func asDeltas(completion map[string]any) (deltas []any) {
	var choices []struct {
		Message      map[string]any `json:"message"`
		FinishReason *string        `json:"finish_reason"`
	}
	text, _ := capabilities.Encode(completion["choices"]) // It has just been read.
	_ = json.Unmarshal(text, &choices)                    // Its provider has found choices in it.
	for i, choice := range choices {
		calls, _ := choice.Message["tool_calls"].([]any)
		for index, call := range calls {
			if call, is := call.(map[string]any); is {
				call["index"] = index
			}
		}
		deltas = append(deltas, map[string]any{"index": i, "delta": choice.Message, "finish_reason": choice.FinishReason})
	}
	return deltas
}
