package invocation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/internal/database"
)

const (
	beatEvery  = 2 * time.Second
	sweepEvery = 2 * time.Second
	pruneEvery = time.Minute
	foldEvery  = 20 * time.Second
	// beatTimeMax keeps one stuck beat from using up all of the others' patience.
	beatTimeMax    = 4 * time.Second
	stepsAtOnceMax = 128
	// steadyAfter is one beat, less room for the ticker's jitter.
	steadyAfter = beatEvery * 3 / 4
)

// A dead worker's calls are taken over within ForHeartbeat plus one sweep.
var patience = store.Patience{ForTask: 4 * time.Second, ForHeartbeat: 12 * time.Second}

// Sweeper keeps this process's heartbeat and moves on the calls that nobody else will. Every process runs one.
type Sweeper struct {
	service  *Service
	process  string
	presence *database.Presence
	// enqueues is false in a process that takes no tasks. Were none taking them anywhere, it would only fill the queue.
	enqueues bool
	// unbrokenSince is the time of the first beat since any failure, and steady says that one has followed it.
	// After a database outage every process looks dead, so running calls are left alone until the others have
	// had a beat's time to show that they are not.
	unbrokenSince atomic.Pointer[time.Time]
	steady        atomic.Bool
}

// NewSweeper returns the sweeper of the worker's process, after its first heartbeat.
func (w *Worker) NewSweeper(ctx context.Context, takesTasks bool) (*Sweeper, error) {
	sweeper := &Sweeper{service: w.service, process: w.id, enqueues: takesTasks}
	sweeper.presence = w.service.config.DB.NewPresence(w.id)
	if err := sweeper.beat(ctx); err != nil {
		sweeper.presence.Close()
		return nil, err
	}
	return sweeper, nil
}

// Run beats, sweeps and prunes until ctx ends, then retires the heartbeat.
func (s *Sweeper) Run(ctx context.Context) {
	var running sync.WaitGroup
	log := s.service.config.Log
	running.Go(func() { chores.Repeat(ctx, log, beatEvery, s.beat) })
	running.Go(func() { chores.Repeat(ctx, log, sweepEvery, s.sweep) })
	running.Go(func() { chores.Repeat(ctx, log, pruneEvery, s.prune) })
	running.Go(func() { chores.Repeat(ctx, log, foldEvery, s.fold) })
	running.Go(func() { chores.Repeat(ctx, log, waitPollEvery, s.service.pollForWaiters) })
	running.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), beatTimeMax)
	defer cancel()
	defer s.presence.Close()
	err := errors.Join(s.service.storeDepartures(ctx), store.Retire(ctx, s.service.config.DB.ForUpkeep(), s.process))
	if err != nil {
		s.service.config.Log.Warn("the heartbeat was not retired; it will lapse", "error", err)
	}
}

// RunOnce does each of Run's chores now.
func (s *Sweeper) RunOnce(ctx context.Context) error {
	return errors.Join(s.beat(ctx), s.sweep(ctx), s.prune(ctx), s.fold(ctx), s.service.pollForWaiters(ctx))
}

func (s *Sweeper) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, beatTimeMax)
	defer cancel()
	// A beat tells the others that the callers whom this process has not reported gone are still there.
	departuresErr := s.service.storeDepartures(ctx)
	now, err := store.Beat(ctx, s.presence, s.process)
	if err != nil {
		s.noteOutage()
		return err
	}
	if departuresErr != nil {
		departuresErr = s.service.storeDepartures(ctx) // The database may have come back in between.
	}
	if since := s.unbrokenSince.Load(); since == nil {
		s.unbrokenSince.Store(&now)
	} else {
		s.steady.Store(now.Sub(*since) >= steadyAfter)
	}
	return departuresErr
}

func (s *Sweeper) noteOutage() {
	s.unbrokenSince.Store(nil)
	s.steady.Store(false)
}

func (s *Sweeper) sweep(ctx context.Context) error {
	// Read before the query, so that a beat which lands after an outage cannot vouch for a stale answer.
	steady := s.steady.Load()
	strays, err := store.FindStrays(ctx, s.service.config.DB, s.process, patience)
	if err != nil {
		s.noteOutage()
		return err
	}
	s.service.rests.note(strays.Providers)
	if s.enqueues {
		unwoken := make([]store.Ref, len(strays.Unwoken))
		for i, stray := range strays.Unwoken {
			unwoken[i] = stray.Ref
		}
		s.service.enqueue(ctx, unwoken)
	}
	if steady && s.steady.Load() {
		err = s.service.each(strays.Abandoned, takeOver)
	}
	return errors.Join(err, s.service.each(strays.Doomed, releaseIfDoomed))
}

// takeOver ends or requeues a running call, unless its worker has moved it on since the sweep saw it.
func takeOver(b *batch, call *store.Call, seen store.Stray) error {
	switch polled := call.Job != ""; {
	case !call.HeldBy(seen.Attempt) || call.Status != Running && !polled:
		return nil
	case polled && !b.Now().Before(call.DeadlineAt), !polled && seen.OwnerAlive:
		return b.giveUp(call)
	}
	return b.interrupt(call)
}

func releaseIfDoomed(b *batch, call *store.Call, _ store.Stray) error {
	if call.Status != Authorized {
		return nil
	}
	if obstacle := b.obstacle(call); obstacle != nil {
		return b.fail(call, obstacle)
	}
	return nil
}

func (s *Sweeper) fold(ctx context.Context) error { return store.FoldTallies(ctx, s.service.config.DB) }

func (s *Sweeper) prune(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = store.PrunePayloads(ctx, s.service.config.DB, retention)
	}
	db := s.service.config.DB
	return errors.Join(err, s.service.config.Media.Prune(ctx), store.PruneHeadway(ctx, db), store.PruneAwaited(ctx, db))
}

// each commits one step for each stray, several at a time so that they share transactions.
func (s *Service) each(strays []store.Stray, change func(*batch, *store.Call, store.Stray) error) error {
	var steps errgroup.Group
	steps.SetLimit(stepsAtOnceMax)
	for _, stray := range strays {
		steps.Go(func() error {
			_, err := s.do(stepOn(stray.Ref, func(b *batch, call *store.Call) error { return change(b, call, stray) }))
			return err
		})
	}
	return steps.Wait()
}
