// Package invocation is the one path of a paid call: admit it and hold its price, start it on a provider,
// then finish it and settle. Every door goes through here, so none can skip a limit.
//
// PostgreSQL decides and Redis only wakes. Each step names the state that it leaves and runs under the account's
// lock, so racing workers, sweepers and cancels have one winner.
package invocation

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/groupcommit"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/telemetry"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	// queueWaitMax is how long a hold may wait for its call to start.
	queueWaitMax = 60 * time.Minute
	// finishGrace is how long past its own timeout a running call is left to its worker.
	finishGrace = 2 * time.Minute
	// retention is how long inputs and results are kept. The invocation and its bill are kept for ever.
	retention = 30 * 24 * time.Hour
	// formerProviderCapacity applies to a provider that has left the settings while calls were queued for it.
	formerProviderCapacity = 16
	redisWarningEvery      = 10 * time.Second
)

// Signals wake other processes. A signal that is lost costs time and nothing else.
type Signals interface {
	// Enqueue passes a task to some process's Worker.Handle.
	Enqueue(ctx context.Context, task string) error
	// Announce passes finished calls' ids to every process's Service.Hear.
	Announce(ctx context.Context, ids []string) error
}

// Limits bound one account's calls.
type Limits struct {
	IdempotencyKeyBytes     int
	UnfinishedCalls         int
	QueuedInputBytes        int64
	UnchargedCallsPerMinute int
	// DailyLoss caps what the operator may fail to collect from an account in one UTC day.
	DailyLoss money.Money
}

// Config is what a Service is made of.
type Config struct {
	DB      *database.DB
	Catalog *capabilities.Catalog
	Media   *media.Store
	// Signals may be nil in a process that only administers.
	Signals Signals
	Limits  Limits
	// Payments takes the payments for the endpoints in PayableByX402.
	Payments      *payment.Service
	PayableByX402 []string
	// Capacity is the most calls that each provider runs at once, across all workers.
	Capacity map[string]int
	Log      *slog.Logger
	Metrics  *telemetry.Metrics
	Tracer   telemetry.Tracer
}

// Service admits, reads and ends calls. It is safe for concurrent use.
type Service struct {
	config Config
	// process is the name under which this process beats, runs calls and holds their callers.
	process      string
	departures   departures
	committer    *groupcommit.Committer[*step]
	gate         gate
	watchers     watchers
	rests        rests
	inline       map[string]chan struct{}
	redisWarning rate.Sometimes
}

// New returns a Service.
func New(ctx context.Context, config Config) (*Service, error) {
	inline := map[string]chan struct{}{}
	for provider, capacity := range config.Capacity {
		inline[provider] = make(chan struct{}, capacity)
		if err := store.AddProvider(ctx, config.DB, provider); err != nil {
			return nil, err
		}
	}
	s := &Service{
		config:       config,
		process:      ids.New("prc"),
		inline:       inline,
		departures:   departures{storing: make(chan struct{}, 1)},
		gate:         gate{byKey: map[string]*keyGate{}},
		watchers:     watchers{byCall: map[string][]chan *store.Call{}, dismissed: make(chan struct{})},
		redisWarning: rate.Sometimes{Interval: redisWarningEvery},
	}
	s.committer = groupcommit.New[*step](batches{s})
	return s, nil
}

func (s *Service) capacity(provider string) int {
	if capacity, configured := s.config.Capacity[provider]; configured {
		return capacity
	}
	return formerProviderCapacity
}
