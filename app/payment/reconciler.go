package payment

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentpay/agentpay/internal/database"
)

const (
	reconcileEvery = 500 * time.Millisecond
	// pickLease is how long a picked payment is left to the process that picked it. It is shorter than a send,
	// so that the chain is still read while a facilitator hangs.
	pickLease         = 5 * time.Second
	errandsMax        = 256
	errandTimeMax     = 2 * time.Minute
	awaitPollEvery    = 100 * time.Millisecond
	chainWarningEvery = 30 * time.Second
)

// errands are the payments that this process is advancing in the background.
type errands struct {
	ctx          context.Context
	cancel       context.CancelFunc
	chainWarning rate.Sometimes

	mu       sync.Mutex
	count    int
	draining bool
	running  sync.WaitGroup
}

func newErrands() *errands {
	e := &errands{chainWarning: rate.Sometimes{Interval: chainWarningEvery}}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	return e
}

// room is how many more errands may start.
func (e *errands) room() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.draining {
		return 0
	}
	return errandsMax - e.count
}

func (e *errands) start(work func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.draining || e.count == errandsMax {
		return
	}
	e.count++
	e.running.Go(func() {
		ctx, cancel := context.WithTimeout(e.ctx, errandTimeMax)
		defer cancel()
		work(ctx)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.count--
	})
}

// Nudge advances a payment now, in the background. It only saves time: the reconciler would get to it.
func (s *Service) Nudge(id string) {
	s.errands.start(func(ctx context.Context) {
		if _, err := s.Advance(ctx, id); err != nil && s.errands.ctx.Err() == nil {
			s.log.Warn("a payment was not advanced; it will be tried again", "payment", id, "error", err)
		}
	})
}

// Await nudges a payment, and returns when it has concluded, the wait is over or the service stops.
func (s *Service) Await(ctx context.Context, id string, wait time.Duration) {
	s.await(ctx, id, wait, func(Payment) bool { return false })
}

// await is Await that also returns once the payment is stuck.
func (s *Service) await(ctx context.Context, id string, wait time.Duration, stuck func(Payment) bool) {
	s.Nudge(id)
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for ticks := time.Tick(awaitPollEvery); ; {
		payment, err := s.Get(ctx, id)
		concluded := payment.DueAt == nil || payment.Status == Review || payment.Status == Released || payment.Status == Failed
		if err == nil && (concluded || stuck(payment)) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-s.errands.ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Run advances every payment as it falls due, until ctx ends. Every process runs it.
func (s *Service) Run(ctx context.Context) {
	for ticks := time.Tick(reconcileEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// The sweeper reports a database that is down.
		due, _ := s.pick(ctx, s.errands.room())
		for _, id := range due {
			s.Nudge(id)
		}
	}
}

func (s *Service) pick(ctx context.Context, limit int) (due []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, pickLease)
	defer cancel()
	err = s.db.ORM(ctx).Raw(`
		UPDATE payments SET due_at = agentpay_now() + ?::interval WHERE id = ANY(ARRAY(
			SELECT id FROM payments WHERE due_at <= (SELECT agentpay_now()) ORDER BY due_at LIMIT ? FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id`, pickLease, limit).Scan(&due).Error
	return due, err
}

// RunOnce advances the payments that are not done with, due or not, one after another.
func (s *Service) RunOnce(ctx context.Context) error {
	var unfinished []string
	err := database.Retry(ctx, func() error {
		return s.db.ORM(ctx).Model(&Payment{}).Where("due_at IS NOT NULL").Order("due_at").Limit(errandsMax).Pluck("id", &unfinished).Error
	})
	if err != nil {
		return fmt.Errorf("list the unfinished payments: %w", err)
	}
	for _, id := range unfinished {
		_, failure := s.Advance(ctx, id)
		err = errors.Join(err, failure)
	}
	return err
}

// Drain starts nothing more, and lets the payments in hand go on until ctx ends. The next process takes up the rest.
func (s *Service) Drain(ctx context.Context) {
	s.errands.mu.Lock()
	s.errands.draining = true
	s.errands.mu.Unlock()
	defer context.AfterFunc(ctx, s.errands.cancel)()
	s.errands.running.Wait()
	s.errands.cancel()
}
