// Package finding reads what a delivered result says. A call that has a result has succeeded, even if the result is
// a threat that was found or a model's refusal, so its status alone would mislead a person.
package finding

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/clip"
)

// Verdict is empty for a result that is plainly what was asked for.
type Verdict string

// The first four are a check's, from the worst to the best. The last two are a model's.
const (
	Flagged      Verdict = "flagged"
	Caution      Verdict = "caution"
	Inconclusive Verdict = "inconclusive"
	NoFlags      Verdict = "no_flags"
	Refused      Verdict = "refused"
	Incomplete   Verdict = "incomplete"
)

const reasonsMax, refusalRunesMax = 5, 500

var (
	worstFirst = []Verdict{Flagged, Caution, Inconclusive, NoFlags}
	// meanings has the statuses of threat checks, and the actions of counterparty checks.
	meanings = map[string]Verdict{
		"flagged": Flagged, "unknown": Inconclusive, "no_flags": NoFlags,
		"block": Flagged, "warn": Caution, "allow": NoFlags,
	}
	checkFamilies = []string{"threat", "risk", "watchlist"}
	// A chat result that is not a whole completion begins with this.
	chatErrorPrefix = []byte(`{"` + chat.ErrorField + `":`)
	// A completion with none of these words has an answer, and needs no parsing.
	signsOfNoAnswer = [][]byte{[]byte(`"content_filter"`), []byte(`"refusal"`), []byte(`"length"`)}
)

// Finding is a verdict and why.
type Finding struct {
	Verdict Verdict
	Reasons []string
	// NoAnswer means that the provider gave nothing usable, which counts against its health.
	NoAnswer bool
}

// Of reads a result of the capability with this id.
func Of(endpoint string, result []byte) Finding {
	family, _, _ := strings.Cut(endpoint, ".")
	switch {
	case slices.Contains(checkFamilies, family):
		return ofCheck(result)
	case endpoint == chat.ID && bytes.HasPrefix(result, chatErrorPrefix):
		return ofChat(result)
	case endpoint == chat.ID:
		return ofCompletion(result)
	}
	return Finding{}
}

// check has the fields that speak of a verdict, in any kind of check or any item of a batch.
type check struct {
	Status, Action string
	Reasons        []struct{ Message string }
	Categories     []string
	Sources        []struct{ Source, Result string } `json:"checks"`
}

// ofCheck takes the worst verdict in a result, and the reasons of each part that has it.
func ofCheck(result []byte) (found Finding) {
	var whole struct {
		check
		Items, Results []check
	}
	_ = json.Unmarshal(result, &whole) // A field of another shape just says nothing.
	parts := slices.Concat([]check{whole.check}, whole.Items)
	for _, each := range whole.Results {
		// A threat check sums its own results up. A batch of counterparty checks does not.
		if each.Action != "" {
			parts = append(parts, each)
		}
	}
	for _, verdict := range worstFirst {
		for _, part := range parts {
			if meanings[part.Status] == verdict || meanings[part.Action] == verdict {
				found.Verdict = verdict
				found.add(part.reasons())
			}
		}
		if found.Verdict != "" {
			break
		}
	}
	return found
}

func (c check) reasons() (reasons []string) {
	for _, reason := range c.Reasons {
		reasons = append(reasons, reason.Message)
	}
	for _, category := range c.Categories {
		reasons = append(reasons, strings.ReplaceAll(category, "_", " "))
	}
	for _, source := range c.Sources {
		if source.Result != "ok" {
			reasons = append(reasons, fmt.Sprintf("%s was not read (%s)", source.Source, source.Result))
		}
	}
	return reasons
}

func (f *Finding) add(reasons []string) {
	for _, reason := range reasons {
		if reason != "" && len(f.Reasons) < reasonsMax && !slices.Contains(f.Reasons, reason) {
			f.Reasons = append(f.Reasons, reason)
		}
	}
}

func ofChat(result []byte) Finding {
	var stub struct {
		Error     string `json:"agentpay_error"`
		Status    int
		Message   string
		Truncated bool
	}
	_ = json.Unmarshal(result, &stub) // A field of another shape just says nothing.
	switch {
	case stub.Error == chat.UpstreamStatus:
		return Finding{Refused, []string{fmt.Sprintf("HTTP %d: %s", stub.Status, stub.Message)}, true}
	case stub.Error == chat.StreamBroken:
		return Finding{Incomplete, []string{"the stream broke off, or its caller left"}, false}
	case stub.Truncated:
		return Finding{Incomplete, []string{"the answer was too large to keep"}, false}
	}
	return Finding{Incomplete, []string{"the provider's answer could not be read"}, true}
}

// ofCompletion finds a completion that came whole and has no answer in it. Its provider worked as it should.
func ofCompletion(result []byte) Finding {
	if !slices.ContainsFunc(signsOfNoAnswer, func(sign []byte) bool { return bytes.Contains(result, sign) }) {
		return Finding{}
	}
	var completion struct {
		Choices []struct {
			FinishReason string `json:"finish_reason"`
			Message      struct {
				Content   any
				Refusal   string
				ToolCalls []struct{} `json:"tool_calls"`
			}
		}
	}
	_ = json.Unmarshal(result, &completion) // A field of another shape just says nothing.
	if len(completion.Choices) == 0 {
		return Finding{}
	}
	choice := completion.Choices[0]
	message := choice.Message
	empty := (message.Content == nil || message.Content == "") && len(message.ToolCalls) == 0
	switch {
	case empty && message.Refusal != "":
		return Finding{Refused, []string{"the model declined: " + clip.Runes(message.Refusal, refusalRunesMax)}, false}
	case choice.FinishReason == "content_filter":
		return Finding{Refused, []string{"the provider's content filter stopped the answer"}, false}
	case empty && choice.FinishReason == "length":
		return Finding{Incomplete, []string{"the limit on tokens was reached before any answer was written"}, false}
	}
	return Finding{}
}
