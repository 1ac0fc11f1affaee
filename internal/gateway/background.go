package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/internal/embedded"
	"github.com/agentpay/agentpay/internal/queue"
)

// spareWorkers handle the tasks that find their provider full. With one worker for every provider slot besides,
// a slow provider can never take a worker that another needs.
const spareWorkers = 256

// chainCheckTimeMax is how long a chain that hangs may delay the start.
const chainCheckTimeMax = 5 * time.Second

// deliveriesEvery is how late a retry, or an event that woke no worker, may be.
const deliveriesEvery = 2 * time.Second

func (s *Server) openQueue(ctx context.Context) (err error) {
	url := s.options.Settings.RedisURL.Value
	s.Redis = "Redis at redis_url"
	if url == "" {
		if s.redis, err = embedded.StartRedis(ctx, s.options.DataDir); err != nil {
			return err
		}
		s.onClose(s.redis.Close)
		url, s.Redis = s.redis.URL, s.redis.Description
	}
	if s.queue, err = s.connectQueue(ctx, url); err == nil {
		s.onClose(s.queue.Close)
	}
	return err
}

func (g *Gateway) connectQueue(ctx context.Context, url string) (*queue.Queue, error) {
	installation, err := g.DB.InstallationID(ctx)
	if err != nil {
		return nil, err
	}
	connected, err := queue.Open(url, installation, g.options.Offline, g.log)
	if err != nil {
		return nil, err
	}
	if err := connected.Ping(ctx); err != nil {
		return nil, errors.Join(err, connected.Close())
	}
	return connected, nil
}

// startPayments refuses settings that the chain or the database contradicts. A chain that does not answer
// stops only x402, and is checked again before anything read from it is believed.
func (s *Server) startPayments(ctx context.Context) error {
	if s.plan.rail != nil {
		if err := s.checkMoney(ctx); err != nil {
			return err
		}
		bounded, cancel := context.WithTimeout(ctx, chainCheckTimeMax)
		defer cancel()
		if contradicted, err := s.checkChain(bounded); contradicted {
			return err
		} else if err != nil {
			s.log.Warn("x402 waits for the chain; wallets work meanwhile", "error", err)
		}
		if _, err := s.checkFacilitator(bounded); err != nil {
			s.log.Warn("the facilitator has not said what it settles; challenges offer every version meanwhile", "error", err)
		}
		s.repeat(ctx, time.Minute, s.Payments.CheckRail)
	}
	s.runUntilClosed(ctx, s.Payments.Run)
	return nil
}

func (s *Server) runUntilClosed(ctx context.Context, run func(context.Context)) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	s.onClose(func() error { stop(); running.Wait(); return nil })
}

func (s *Server) repeat(ctx context.Context, every time.Duration, chore func(context.Context) error) {
	s.runUntilClosed(ctx, func(ctx context.Context) { chores.Repeat(ctx, s.log, every, chore) })
}

// startWork gives even a process that takes no tasks a worker, for its streams.
func (s *Server) startWork(ctx context.Context, takesTasks bool) (err error) {
	s.worker = s.Invocations.NewWorker()
	if s.Sweeper, err = s.worker.NewSweeper(ctx, takesTasks); err != nil {
		return err
	}
	if s.runUntilClosed(ctx, s.Sweeper.Run); !takesTasks {
		return nil
	}
	concurrency := spareWorkers
	for _, slots := range s.plan.providers.capacity {
		concurrency += slots
	}
	s.Courier = s.Webhooks.NewCourier(s.queue.Enqueue)
	s.onClose(s.Courier.Close)
	s.repeat(ctx, deliveriesEvery, s.Courier.Sweep)
	s.repeat(ctx, time.Minute, s.Watchlists.Recheck)
	s.repeat(ctx, time.Minute, s.AuditIfDue)
	s.repeat(ctx, time.Hour, func(ctx context.Context) error {
		return errors.Join(s.Webhooks.Prune(ctx), s.Watchlists.Prune(ctx), s.queue.Prune())
	})
	handle := func(task string) {
		if !s.Courier.Handle(task) {
			s.worker.Handle(task)
		}
	}
	if s.workers, err = s.queue.StartWorkers(concurrency, handle); err == nil {
		s.onClose(s.workers.Close)
	}
	return err
}
