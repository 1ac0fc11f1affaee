package invocation

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// A step that the database will not take is repeated for this long. After that the sweep ends the call.
	recordTimeMax    = 10 * time.Minute
	recordPauseFirst = 50 * time.Millisecond
	recordPauseMax   = time.Second
	// lastRecordTimeMax is how long a shutdown waits for the calls that it cut short to be recorded.
	lastRecordTimeMax = 5 * time.Second
)

// Worker runs queued and attached calls in this process. Its id needs a Sweeper's heartbeat.
type Worker struct {
	service *Service
	id      string
	runners runners

	// executing ends when a shutdown's grace is over, and recording a little after that.
	executing, recording         context.Context
	stopExecuting, stopRecording context.CancelFunc

	mu       sync.Mutex
	draining bool
	handling sync.WaitGroup
}

// NewWorker returns the worker for the service's calls. A service has one.
func (s *Service) NewWorker() *Worker {
	w := &Worker{service: s, id: s.process, runners: make(runners)}
	w.executing, w.stopExecuting = context.WithCancel(context.Background())
	w.recording, w.stopRecording = context.WithCancel(context.Background())
	return w
}

// Handle runs the calls that a task names, side by side. A task may come twice, late or never.
func (w *Worker) Handle(task string) {
	if !w.enter() {
		return
	}
	defer w.handling.Done()
	var calls sync.WaitGroup
	for _, ref := range parseTask(task) {
		calls.Add(1)
		w.runners.run(func() {
			defer calls.Done()
			w.attempt(ref, ids.New("att"), nil)
		})
	}
	calls.Wait()
}

// attempt starts, runs and finishes a call, and returns it as last recorded. Listener is set for an attached call.
func (w *Worker) attempt(ref store.Ref, attempt string, listener *capabilities.Listener) *store.Call {
	began := time.Now()
	call, now := w.start(ref, attempt, listener)
	if call == nil || !call.HeldBy(attempt) {
		return call
	}
	ctx, span := w.service.config.Tracer.Resume(w.executing, call.Trace, "attempt", trace.WithTimestamp(began))
	ended := w.service.executeObserved(ctx, call, now, listener)
	call = w.finish(ref, attempt, ended)
	endSpan(span, call, ended.failure)
	return call
}

func (w *Worker) start(ref store.Ref, attempt string, listener *capabilities.Listener) (started *store.Call, now time.Time) {
	starting := stepOn(ref, func(b *batch, call *store.Call) error {
		if now = b.Now(); call.Job != "" {
			b.resume(call, w.id, attempt)
		}
		switch {
		case call.Status != Authorized:
			return nil
		case call.Mode == store.ModeAttached && listener == nil:
			b.roused = append(b.roused, call.ID)
			return nil
		case listener != nil:
			if gone := w.abandoned(listener); gone != nil {
				return b.fail(call, gone)
			}
		}
		// A call with a hold counts as uncharged only when it ends, so a queue of them could outrun the limit.
		usage := b.Usage(call.AccountID)
		if call.Reserved.IsPositive() && usage.UnchargedCalls >= w.service.config.Limits.UnchargedCallsPerMinute {
			if listener != nil {
				return b.fail(call, w.service.config.Limits.checkUncharged(usage, now))
			}
			b.postpone(call, usage.UnchargedMinute.Add(time.Minute))
			return nil
		}
		return b.start(call, w.id, attempt, w.service.capacity(call.Provider))
	})
	starting.needs.Starts = true
	started = w.record(ref, func() (*store.Call, error) { return w.service.do(starting) })
	return started, now
}

func (w *Worker) finish(ref store.Ref, attempt string, ended ending) *store.Call {
	finishing := stepOn(ref, func(b *batch, call *store.Call) error {
		if call.HeldBy(attempt) {
			return b.finish(call, ended)
		}
		// Either a sweep has fenced this attempt out, or this very step was committed and its reply lost.
		if call.FinishedAt != nil {
			b.finished = append(b.finished, call)
		}
		return nil
	})
	finishing.bytes = ended.result.BatchBytes()
	call := w.record(ref, func() (*store.Call, error) {
		if err := ended.result.Stage(w.recording, w.service.config.DB); err != nil {
			return nil, err
		}
		return w.service.do(finishing)
	})
	if call == nil {
		return nil
	}
	if call.ResultID != ended.result.ID {
		ended.result.Unstage(w.recording, w.service.config.DB)
	}
	if call.PaymentID != "" && call.Status != Running {
		w.service.config.Payments.Nudge(call.PaymentID)
	}
	w.service.config.Log.LogAttrs(w.recording, slog.LevelDebug, "attempt recorded", slog.String("invocation", call.ID), slog.String("request", call.RequestID))
	return call
}

// record repeats a step until it is on disk, because giving up would make a call free. It returns nil if it must.
func (w *Worker) record(ref store.Ref, commit func() (*store.Call, error)) *store.Call {
	giveUp := time.Now().Add(recordTimeMax)
	for pause := recordPauseFirst; time.Now().Before(giveUp); pause = min(2*pause, recordPauseMax) {
		call, err := commit()
		if err == nil || refusal.Is(err, refusal.NotFound) {
			return call
		}
		if pause == recordPauseFirst {
			w.service.config.Log.Warn("a step was not recorded; trying again", "invocation", ref.ID, "error", err)
		}
		select {
		case <-w.recording.Done():
			giveUp = time.Now()
		case <-time.After(pause):
		}
	}
	w.service.config.Log.Error("a step was never recorded; the sweep will end its call", "invocation", ref.ID)
	return nil
}

func (w *Worker) enter() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.draining {
		w.handling.Add(1)
	}
	return !w.draining
}

// RunAwaited starts the queued calls that this process's own requests wait for. It is for a process that has stopped
// taking tasks, since there may be no other to run them.
func (w *Worker) RunAwaited(ctx context.Context) error {
	queued, err := store.FindQueuedAmong(ctx, w.service.config.DB, w.service.watchers.watched())
	for _, ref := range queued {
		if !w.enter() {
			break
		}
		go func() {
			defer w.handling.Done()
			w.attempt(ref, ids.New("att"), nil)
		}()
	}
	return err
}

// Drain takes no more calls and lets running ones finish until ctx ends. Any still running then are cut short:
// one that is safe to repeat goes back to the queue, and the others fail and are released.
func (w *Worker) Drain(ctx context.Context) {
	w.mu.Lock()
	w.draining = true
	w.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		w.stopExecuting()
		time.AfterFunc(lastRecordTimeMax, w.stopRecording)
	})()
	w.handling.Wait()
}
