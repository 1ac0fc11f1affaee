package invocation

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
)

const (
	// waitPollEvery is the slow poll behind the notifications, which Redis may lose.
	waitPollEvery = 5 * time.Second
	// retryPause is the time between a waiting request's tries at the database.
	retryPause = 200 * time.Millisecond
	// outageWaitMax is the longest that a waiting request sits out an outage, once its call may exist.
	outageWaitMax = 30 * time.Second
)

// watchers are the requests in this process that wait for a call to end.
type watchers struct {
	mu        sync.Mutex
	byCall    map[string][]chan *store.Call
	dismissed chan struct{}
	dismiss   sync.Once
}

// watch returns a channel that gets the ended call, or nil when the call must be read again to find out.
func (w *watchers) watch(id string) (ended <-chan *store.Call, stop func()) {
	watcher := make(chan *store.Call, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byCall[id] = append(w.byCall[id], watcher)
	return watcher, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byCall[id] = slices.DeleteFunc(w.byCall[id], func(other chan *store.Call) bool { return other == watcher })
		if len(w.byCall[id]) == 0 {
			delete(w.byCall, id)
		}
	}
}

func (w *watchers) wake(id string, ended *store.Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watcher := range w.byCall[id] {
		select {
		case watcher <- ended:
		default: // It has a wake-up pending, and will read the call then.
		}
	}
}

func (w *watchers) watched() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.byCall))
}

// Hear tells this process's waiting requests that another process has ended a call.
func (s *Service) Hear(id string) { s.watchers.wake(id, nil) }

// pollForWaiters wakes the requests whose call has ended unannounced. One query serves them all.
func (s *Service) pollForWaiters(ctx context.Context) error {
	ended, err := store.FindEnded(ctx, s.config.DB, s.watchers.watched())
	for _, id := range ended {
		s.Hear(id)
	}
	return err
}

// StopWaiting makes every wait, now and later, return the call as it stands. It is for shutting down.
func (s *Service) StopWaiting() { s.watchers.dismiss.Do(func() { close(s.watchers.dismissed) }) }

// await returns the call once it is final, or as last seen when the wait is over. It cannot fail:
// the call was admitted, and the caller must learn its id whatever happens to the database now.
func (s *Service) await(ctx context.Context, call *store.Call, ended <-chan *store.Call, wait time.Duration) *store.Call {
	delivery := DeliveryIn(ctx)
	delivery.setOutstanding(true)
	timeUp := time.After(wait)
	for over := wait <= 0; !over && !isFinal(call.Status); {
		select {
		case final := <-ended:
			if final != nil {
				delivery.setOutstanding(false)
				return final
			}
		case <-timeUp:
			over = true
		case <-s.watchers.dismissed:
			over = true
		case <-ctx.Done():
			return call
		}
		if fresh, err := store.Find(ctx, s.config.DB, call.ID); err == nil && fresh != nil {
			call = fresh
		}
	}
	delivery.setOutstanding(false)
	return call
}

// pause waits before another try. It reports false if that would pass until, the caller has left or the process stops.
func (s *Service) pause(callerLeft <-chan struct{}, until time.Time) bool {
	if time.Until(until) < retryPause {
		return false
	}
	select {
	case <-time.After(retryPause):
		return true
	case <-callerLeft:
		return false
	case <-s.watchers.dismissed:
		return false
	}
}
