package drill

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentpay/agentpay/cmd/bench/internal/drill/check"
	"github.com/agentpay/agentpay/internal/chores"
)

const (
	bodyBytesMax = 1 << 20
	// hangTimeMax outlasts a chat's timeout. A search would wait for 30 seconds, so its connection is dropped.
	hangTimeMax = 6 * time.Second
	narrowTime  = 30 * time.Millisecond
	// A request with slowWord in it takes slowTime.
	slowWord = " slowly"
	slowTime = 400 * time.Millisecond
	// An honest prompt is within the 256 tokens that a chat holds for, and an inflated one far beyond.
	promptTokensMax, inflatedTokens = 200, 2000
	completionTokensMax             = 64
	victimsPerFault                 = 16

	searchReply = `{"organic":[{"title":%q,"link":"https://example.com/","snippet":"Found."}]}`
	chatReply   = `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%q}}],` +
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`
)

var (
	requestName = regexp.MustCompile(`call-\d+`)
	replyMark   = regexp.MustCompile(`reply-\d+`)
	// falseSuccesses are sent with HTTP 200. None may be charged, whatever usage it claims.
	falseSuccesses = []string{
		``,
		`{"error":{"message":"overloaded"},"usage":{"prompt_tokens":90,"completion_tokens":9}}`,
		`{"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":9}}`,
	}
)

type conduct int

const (
	honest conduct = iota
	hangs
	inflatesUsage
	feignsSuccess
)

// upstream plays the chat and search providers, and records each visit before it answers.
type upstream struct {
	seed    uint64
	record  *record
	replies atomic.Int64
	// mischief has the conduct for each of the next visits.
	mischief chan conduct
	// gate holds every answer back while it is locked.
	gate sync.RWMutex
}

func newUpstream(seed uint64, record *record) *upstream {
	return &upstream{seed: seed, record: record, mischief: make(chan conduct, victimsPerFault)}
}

// misbehave returns once some visits have met with this conduct.
func (u *upstream) misbehave(ctx context.Context, how conduct) error {
	for range victimsPerFault {
		u.mischief <- how
	}
	return poll(ctx, stallTimeMax, "calls to reach the upstream", func() bool { return len(u.mischief) == 0 })
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, bodyBytesMax))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	how := honest
	select {
	case how = <-u.mischief:
	default:
	}
	name := requestName.Find(body)
	dice := rand.New(rand.NewPCG(u.seed, uint64(crc32.ChecksumIEEE(name))))
	visit := u.deliver(dice, how)
	u.record.with(func(seen *check.Evidence) { seen.Visits[string(name)] = append(seen.Visits[string(name)], visit) })

	if bytes.Contains(body, []byte(narrowModel)) {
		chores.Pause(r.Context(), narrowTime)
	}
	if bytes.Contains(body, []byte(slowWord)) {
		chores.Pause(r.Context(), slowTime)
	}
	u.gate.RLock()
	u.gate.RUnlock() //nolint:staticcheck // Passing the gate is all that is wanted.
	w.Header().Set("Content-Type", "application/json")
	// A write fails only if the worker has gone.
	switch {
	case how == hangs:
		chores.Pause(r.Context(), hangTimeMax)
		panic(http.ErrAbortHandler)
	case how == feignsSuccess:
		_, _ = io.WriteString(w, falseSuccesses[dice.IntN(len(falseSuccesses))])
	case r.URL.Path == "/search":
		_, _ = fmt.Fprintf(w, searchReply, visit.Reply)
	default:
		_, _ = fmt.Fprintf(w, chatReply, visit.Reply, visit.PromptTokens, visit.CompletionTokens)
	}
}

func (u *upstream) deliver(dice *rand.Rand, how conduct) check.Visit {
	if how == hangs || how == feignsSuccess {
		return check.Visit{}
	}
	visit := check.Visit{
		Reply: fmt.Sprint("reply-", u.replies.Add(1)), PromptTokens: 1 + dice.Int64N(promptTokensMax), CompletionTokens: 1 + dice.Int64N(completionTokensMax),
	}
	if how == inflatesUsage {
		visit.PromptTokens += inflatedTokens
	}
	return visit
}
