package invocation

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
)

const (
	// departuresGatherTime lets the requests that end together share one statement.
	departuresGatherTime = 50 * time.Millisecond
	// departuresTimeMax bounds one try at storing them, which a heartbeat or a reply may be waiting for.
	departuresTimeMax = time.Second
	// departuresMax bounds those kept through an outage. It is above the requests that a process can hold.
	departuresMax = 50_000
)

// departures are the ends of requests that the database has not been told of yet.
type departures struct {
	mu        sync.Mutex
	unstored  []store.Departure
	scheduled bool
	// overdue means that the last try at storing them failed.
	overdue atomic.Bool
	// storing lets one statement run at a time, so that whoever returns knows that all before it are stored.
	storing chan struct{}
}

// noteDeparture has a departure stored shortly.
func (s *Service) noteDeparture(departure store.Departure) {
	d := &s.departures
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.unstored) < departuresMax {
		d.unstored = append(d.unstored, departure)
	}
	if d.scheduled {
		return
	}
	d.scheduled = true
	time.AfterFunc(departuresGatherTime, func() {
		d.mu.Lock()
		d.scheduled = false
		d.mu.Unlock()
		_ = s.storeDepartures(context.Background()) // The next heartbeat tries again, and logs a failure.
	})
}

// storeDepartures stores all that have been noted, and keeps them if it cannot.
func (s *Service) storeDepartures(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, departuresTimeMax)
	defer cancel()
	d := &s.departures
	select {
	case d.storing <- struct{}{}:
		defer func() { <-d.storing }()
	case <-ctx.Done():
		return ctx.Err()
	}

	d.mu.Lock()
	unstored := d.unstored
	d.mu.Unlock()
	if len(unstored) == 0 {
		return nil
	}
	err := store.WriteDepartures(ctx, s.config.DB.ForUpkeep(), unstored)
	d.overdue.Store(err != nil)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unstored = d.unstored[len(unstored):]
	return nil
}
