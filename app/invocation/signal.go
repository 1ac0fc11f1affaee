package invocation

import (
	"context"
	"strings"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/ids"
)

// signal passes on what a committed batch changed. Redis is told from another goroutine,
// so that a slow Redis never delays the next commit.
func (s *Service) signal(b *batch) {
	finished := make([]string, len(b.finished))
	for i, call := range b.finished {
		finished[i] = call.ID
		s.watchers.wake(call.ID, call)
	}
	due := append(b.Due(s.capacity), b.requeued...)
	if s.config.Signals == nil || len(due)+len(finished) == 0 {
		return
	}
	go func() {
		ctx := context.Background()
		s.enqueue(ctx, due...)
		if len(finished) > 0 {
			s.warnOfRedis(s.config.Signals.Announce(ctx, finished))
		}
	}()
}

// enqueue wakes a worker for each call. It gives up at the first failure: the sweep will find the rest.
func (s *Service) enqueue(ctx context.Context, calls ...store.Ref) {
	for _, call := range calls {
		if err := s.config.Signals.Enqueue(ctx, call.ID+" "+call.AccountID); err != nil {
			s.warnOfRedis(err)
			return
		}
	}
}

func parseTask(task string) (ref store.Ref, valid bool) {
	ref.ID, ref.AccountID, _ = strings.Cut(task, " ")
	return ref, ids.Valid("inv", ref.ID) && ids.Valid("acc", ref.AccountID)
}

func (s *Service) warnOfRedis(err error) {
	if err != nil {
		s.redisWarning.Do(func() { s.config.Log.Warn("Redis is not answering; calls wait in the database", "error", err) })
	}
}
