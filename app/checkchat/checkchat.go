// Package checkchat lets a person ask for threat checks in plain words. A model chooses the checks and words the answer.
// What it may run, and what is said of a check that gave no answer, are decided here and never by the model.
package checkchat

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// MessageRunesMax bounds what a person may write at once.
	MessageRunesMax = 4000
	// replyTimeMax is within the time that the server has to write a response.
	replyTimeMax = 2 * time.Minute
	// repliesMax leaves some of the assistant's slots to its other work.
	repliesMax = 2
	// listedMax bounds the calls of one reply that get a row and a card, whether or not they were run.
	listedMax = 20
)

// Service is safe for concurrent use.
type Service struct {
	assistant   *chat.Assistant
	catalog     *capabilities.Catalog
	invocations *invocation.Service
	log         *slog.Logger
	replying    chan struct{}
}

// New takes a nil assistant for a gateway that has none.
func New(assistant *chat.Assistant, catalog *capabilities.Catalog, invocations *invocation.Service, log *slog.Logger) *Service {
	return &Service{assistant, catalog, invocations, log, make(chan struct{}, repliesMax)}
}

// Model is empty if there is none to chat with.
func (s *Service) Model() string {
	if s.assistant == nil {
		return ""
	}
	return s.assistant.Model
}

// Question is one message.
type Question struct {
	Role    Role
	Message string
	// History is that of the reply before, or empty. The gateway keeps no conversation.
	History string
	// RequestID goes in the log if the model fails.
	RequestID string
	// Progress, if set, is told as checks begin and end, never twice at once. Its notice is the one to show if no more is heard.
	Progress func([]Check, Notice)
}

// Reply is the answer to a message, in the order that it is shown.
type Reply struct {
	// Text is the model's, and is not to be trusted. Trouble says why there is none.
	Text    string  `json:"text"`
	Trouble string  `json:"trouble,omitzero"`
	Checks  []Check `json:"checks"`
	Notice  Notice  `json:"notice"`
	// Spoken is empty if no check was asked for.
	Spoken  string `json:"spoken"`
	History string `json:"history"`
}

// turn is the work on one question.
type turn struct {
	*Service
	Question
	policy  policy
	offered []capabilities.Description
	// started counts the checks that were run, and unlisted the calls beyond listedMax.
	started, unlisted int

	mu     sync.Mutex
	checks []Check
}

// Answer returns an error only before it has asked the model. Any later failure is part of the reply.
func (s *Service) Answer(ctx context.Context, asked Question) (Reply, error) {
	allowed, known := policies[asked.Role]
	switch asked.Message = strings.TrimSpace(asked.Message); {
	case !known:
		return Reply{}, refusal.New(refusal.Forbidden, "the chat is not open to your role: ask an operator of this gateway")
	case s.assistant == nil:
		return Reply{}, refusal.New(refusal.ProviderUnavailable, "the chat has no model: add a chat model under providers in the settings, and see that assistant_model is not off")
	case asked.Message == "" || utf8.RuneCountInString(asked.Message) > MessageRunesMax:
		return Reply{}, refusal.Invalid("message", "must have 1 to %d characters", MessageRunesMax)
	}
	earlier, err := readHistory(asked.History)
	if err != nil {
		return Reply{}, err
	}
	select {
	case s.replying <- struct{}{}:
		defer func() { <-s.replying }()
	default:
		return Reply{}, refusal.New(refusal.RateLimited, "%d messages are being answered already: send this one again shortly", repliesMax)
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeMax)
	defer cancel()

	t := &turn{Service: s, Question: asked, policy: allowed, offered: s.Offered(asked.Role), checks: []Check{}}
	text, trouble := t.converse(ctx, earlier)
	reply := Reply{Text: text, Trouble: trouble, Checks: t.checks, Notice: noticeOf(t.checks, t.unlisted), Spoken: spoken(t.checks, t.unlisted)}
	reply.History = earlier.with(asked.Message, reply)
	return reply, nil
}

// converse lets the model ask for checks until it answers.
func (t *turn) converse(ctx context.Context, earlier history) (text, trouble string) {
	messages := slices.Concat([]chat.Message{instructions(t.policy)}, earlier.messages(), []chat.Message{chat.Said("user", t.Message)})
	// There is a round for each check, in case each depends on the one before, and a last for the answer.
	for roundsLeft := t.policy.checksMax; roundsLeft >= 0; roundsLeft-- {
		said, calls, err := t.ask(ctx, messages, roundsLeft)
		if err != nil {
			t.log.Warn("the assistant model failed", "request", t.RequestID, "error", err)
			return "", "The model failed or took too long. Send the message again; the gateway's log has the cause, under " + t.RequestID + "."
		}
		if len(calls) == 0 {
			return said, ""
		}
		kept := min(len(calls), listedMax-len(t.checks))
		if t.unlisted += len(calls) - kept; kept == 0 {
			break
		}
		messages = append(messages, asking(said, calls[:kept]))
		for i, check := range t.runAll(ctx, calls[:kept], roundsLeft) {
			messages = append(messages, answering(calls[i], check))
		}
	}
	return "", "The model kept asking for checks and gave no answer. Ask about fewer things at once."
}

// runAll runs at once those of one round's calls that may be run, and returns a check for every call.
func (t *turn) runAll(ctx context.Context, calls []call, roundsLeft int) []Check {
	first, runs := len(t.checks), map[int]func(context.Context) Check{}
	for _, each := range calls {
		check, run := t.admit(each, roundsLeft)
		if run != nil {
			runs[len(t.checks)] = run
		}
		t.checks = append(t.checks, check)
	}
	t.tell()
	var running sync.WaitGroup
	for at, run := range runs {
		running.Go(func() {
			ended := run(ctx)
			t.mu.Lock()
			defer t.mu.Unlock()
			t.checks[at] = ended
			t.tell()
		})
	}
	running.Wait()
	return t.checks[first:]
}

func (t *turn) tell() {
	if t.Progress != nil {
		t.Progress(slices.Clone(t.checks), noticeOf(t.checks, t.unlisted))
	}
}
