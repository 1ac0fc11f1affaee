package openai

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// textFields are the members of a message that hold the model's words.
var textFields = []string{"content", "refusal", "reasoning", "reasoning_content"}

type wireChunk struct {
	ID      string `json:"id"`
	Model   string `json:"model"`
	Created int64  `json:"created"`
	Choices []struct {
		FinishReason string                    `json:"finish_reason"`
		Error        jsontext.Value            `json:"error"`
		Delta        map[string]jsontext.Value `json:"delta"`
	} `json:"choices"`
	Usage jsontext.Value `json:"usage"`
	Error jsontext.Value `json:"error"`
}

type toolCall struct {
	id, name  string
	arguments strings.Builder
}

// transcript gathers a stream into the completion that it amounts to.
type transcript struct {
	first               wireChunk
	texts               map[string]*strings.Builder
	toolCalls           map[int]*toolCall
	finishReason        string
	finished            atomic.Bool
	usage               jsontext.Value
	outputBytes, pieces int
}

// add returns any error that the chunk reports.
func (t *transcript) add(chunk wireChunk) (failure jsontext.Value) {
	if t.texts == nil {
		t.texts, t.toolCalls = map[string]*strings.Builder{}, map[int]*toolCall{}
	}
	if t.first.ID == "" {
		t.first = chunk
	}
	if upstream.Present(chunk.Usage) {
		t.usage = chunk.Usage
	}
	if upstream.Present(chunk.Error) || len(chunk.Choices) == 0 {
		return chunk.Error
	}
	choice, before := chunk.Choices[0], t.outputBytes
	if upstream.Present(choice.Error) {
		return choice.Error
	} else if choice.FinishReason == "error" {
		return jsontext.Value(`"finish_reason is error"`)
	}
	for _, field := range textFields {
		var text string
		if upstream.ReadLoosely(choice.Delta[field], &text); text != "" {
			t.texts[field] = cmp.Or(t.texts[field], &strings.Builder{})
			t.write(t.texts[field], text)
		}
	}
	t.addToolCalls(choice.Delta["tool_calls"])
	if t.finishReason = cmp.Or(choice.FinishReason, t.finishReason); t.outputBytes > before {
		t.pieces++
	}
	t.finished.Store(t.finishReason != "")
	return nil
}

func (t *transcript) write(into *strings.Builder, text string) {
	into.WriteString(text)
	t.outputBytes += len(text)
}

func (t *transcript) addToolCalls(delta jsontext.Value) {
	var parts []struct {
		Index    int    `json:"index"`
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	}
	upstream.ReadLoosely(delta, &parts)
	for _, part := range parts {
		call := cmp.Or(t.toolCalls[part.Index], &toolCall{})
		t.toolCalls[part.Index], call.id, call.name = call, cmp.Or(call.id, part.ID), cmp.Or(call.name, part.Function.Name)
		t.outputBytes += len(part.Function.Name)
		t.write(&call.arguments, part.Function.Arguments)
	}
}

func (t *transcript) worked() bool { return t.outputBytes > 0 || t.finishReason == "content_filter" }

// reply is what the stream came to, given why it broke off, if it did.
func (t *transcript) reply(broke error) (reply chat.Reply, err error) {
	var usage wireUsage
	upstream.ReadLoosely(t.usage, &usage)
	reply = chat.Reply{Usage: usage.read(), OutputBytes: t.outputBytes, Pieces: t.pieces}
	if counted := reply.Usage.CompletionTokens; !t.worked() && (broke != nil || counted == nil || *counted == 0) {
		err = capabilities.Unavailable(cmp.Or(broke, errors.New("a stream with no output")))
		return chat.Reply{}, capabilities.Billed(err, reply.Usage.Cost)
	}
	message := map[string]any{"role": "assistant", "content": nil}
	for field, text := range t.texts {
		message[field] = text.String()
	}
	var calls []any
	for _, index := range slices.Sorted(maps.Keys(t.toolCalls)) {
		call := t.toolCalls[index]
		calls = append(calls, map[string]any{"id": call.id, "type": "function", "function": map[string]string{"name": call.name, "arguments": call.arguments.String()}})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	choice := map[string]any{"index": 0, "message": message, "finish_reason": cmp.Or(t.finishReason, "stop")}
	completion := map[string]any{"id": t.first.ID, "object": "chat.completion", "created": t.first.Created, "model": t.first.Model, "choices": []any{choice}}
	if t.usage != nil {
		completion["usage"] = without(t.usage, costFields...)
	}
	if broke != nil && t.finishReason == "" {
		completion[chat.ErrorField], choice["finish_reason"] = chat.StreamBroken, nil
	}
	reply.Body, err = capabilities.Encode(completion)
	return reply, err
}
