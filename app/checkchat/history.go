package checkchat

import (
	"cmp"
	"encoding/json"

	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/clip"
	"github.com/agentpay/agentpay/internal/refusal"
)

const exchangesMax, rememberedBytesMax = 6, 4 << 10

// history is the latest messages and their replies. The caller keeps it, so it can hold no instructions and no results.
type history []exchange

type exchange struct {
	Message string `json:"message"`
	Reply   string `json:"reply"`
}

func readHistory(text string) (earlier history, err error) {
	if text != "" && json.Unmarshal([]byte(text), &earlier) != nil {
		return nil, refusal.Invalid("history", "must be that of the last reply, or be left out to start afresh")
	}
	return earlier.bounded(), nil
}

func (h history) bounded() (kept history) {
	for _, each := range h[max(len(h)-exchangesMax, 0):] {
		kept = append(kept, exchange{clip.Bytes(each.Message, rememberedBytesMax), clip.Bytes(each.Reply, rememberedBytesMax)})
	}
	return kept
}

// with remembers the notice too, or a wrong answer would go uncorrected into the next.
func (h history) with(message string, reply Reply) string {
	said := clip.Bytes(cmp.Or(reply.Text, reply.Trouble), rememberedBytesMax/2) + "\n\n" + reply.Notice.Summary
	for _, gap := range reply.Notice.Gaps {
		said += "\n" + gap.Name + " " + gap.Target + ": " + string(gap.Status)
	}
	return string(encoded(append(h, exchange{message, said}).bounded()))
}

func (h history) messages() (all []chat.Message) {
	for _, each := range h {
		all = append(all, chat.Said("user", each.Message), chat.Said("assistant", each.Reply))
	}
	return all
}
