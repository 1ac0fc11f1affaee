package invocation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/groupcommit"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
)

// slotConflictsMax is how often a batch may lose a provider's last slots to another process before it locks them first.
const slotConflictsMax = 3

// step is one durable change to one call. Many share a transaction.
type step struct {
	needs store.Needs
	bytes int
	// decide is plain Go on locked state. It returns the call as it leaves it, or a refusal having changed
	// nothing; any other error fails the transaction. It runs again after a commit whose reply was lost,
	// and must then recognise its own write.
	decide func(*batch) (*store.Call, error)

	call    store.Call
	refused error
	// untried means that the step was last turned away for overload, before it reached the database.
	untried bool
}

func (s *step) Lock() string { return s.needs.AccountID }
func (s *step) Bytes() int   { return s.bytes }

// batch is the state that steps decide on, and what to signal once their decisions are on disk.
type batch struct {
	*store.Batch
	queued   []store.Ref
	finished []*store.Call
	// closed are those of them whose bill was open until now.
	closed []*store.Call
	// roused are attached calls whose turn may have come. Their own process starts them.
	roused []string
}

// queue has a worker woken for a call, unless it is attached.
func (b *batch) queue(call *store.Call) {
	if call.Mode == store.ModeQueued {
		b.queued = append(b.queued, call.Ref())
	}
}

// stepOn makes a step that changes an existing call.
func stepOn(ref store.Ref, change func(*batch, *store.Call) error) *step {
	return &step{
		needs: store.Needs{AccountID: ref.AccountID, CallID: ref.ID},
		decide: func(b *batch) (*store.Call, error) {
			call := b.Call(ref.ID)
			if call == nil || call.AccountID != ref.AccountID {
				return nil, notFound()
			}
			return call, change(b, call)
		},
	}
}

// do commits a step and returns the call as the step left it.
func (s *Service) do(step *step) (*store.Call, error) {
	if caller := step.needs.Caller; caller != nil {
		leave, err := s.gate.enter(caller.RootID)
		if err != nil {
			step.refused, step.untried = err, true
			return nil, err
		}
		defer leave()
	}
	err := s.committer.Do(step)
	step.untried = errors.Is(err, groupcommit.ErrOverloaded)
	switch {
	case step.untried:
		return nil, overloaded().Because(err)
	case ledger.ReferenceUsed(err):
		return nil, refusal.New(refusal.ReservationConflict,
			"the ledger has already closed this call's hold: read the call and its bill, and tell the operator").Because(err)
	case err != nil:
		return nil, err
	case step.refused != nil:
		return nil, step.refused
	}
	return &step.call, nil
}

// batches is the database side of group commit.
type batches struct{ service *Service }

func (c batches) CommitFree(steps []*step) (map[string]bool, error) {
	return c.commit(ledger.LockFree, steps)
}

func (c batches) CommitWaiting(steps []*step) error {
	missing, err := c.commit(ledger.Lock, steps)
	if err == nil && len(missing) > 0 {
		return notFound()
	}
	return err
}

func (batches) StepFault(err error) bool { return !databaseUnavailable(err) }

// databaseUnavailable reports whether the same work may succeed once the database answers in time.
func databaseUnavailable(err error) bool {
	return database.Transient(err) || database.LockTimedOut(err)
}

// commit runs the steps whose accounts lock gets, and returns the accounts that it did not get.
func (c batches) commit(lock func(*database.Tx, ...string) *ledger.Book, steps []*step) (map[string]bool, error) {
	began := time.Now()
	options := store.Options{LockAccounts: lock, Process: c.service.process, SilenceMax: patience.ForHeartbeat}
	b, skipped, err := c.transact(options, steps)
	for conflicts := 1; store.SlotsTaken(err) && !options.LockProviders; conflicts++ {
		options.LockProviders = conflicts == slotConflictsMax
		b, skipped, err = c.transact(options, steps)
	}
	if err != nil {
		return nil, fmt.Errorf("commit %d step(s): %w", len(steps), err)
	}
	c.service.signal(b)
	c.service.observe(b, len(steps), time.Since(began))
	return skipped, nil
}

func (c batches) transact(options store.Options, steps []*step) (b *batch, skipped map[string]bool, err error) {
	// A batch serves many requests, so it ends with none of them. Transact bounds its time.
	ctx := context.Background()
	err = database.Retry(ctx, func() error {
		// A step may need more when it runs again, to find its own write.
		needs := make([]store.Needs, len(steps))
		for i, step := range steps {
			needs[i] = step.needs
		}
		return c.service.config.DB.ForSteps().Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			loaded, err := store.Load(ctx, tx, options, needs)
			if err != nil {
				return err
			}
			b = &batch{Batch: loaded}
			skipped, err = b.decide(steps)
			if err != nil {
				return err
			}
			b.tellOfEnds()
			b.Write(tx)
			return nil
		})
	})
	return b, skipped, err
}

func (b *batch) decide(steps []*step) (skipped map[string]bool, err error) {
	skipped = map[string]bool{}
	for _, step := range steps {
		if !b.Locked(step.Lock()) {
			skipped[step.Lock()] = true
			continue
		}
		call, err := step.decide(b)
		if err != nil && refusal.From(err) == nil {
			return nil, err
		}
		if step.refused = err; call != nil {
			step.call = *call // A copy, because a later step in this batch may change the call again.
		}
	}
	return skipped, nil
}
