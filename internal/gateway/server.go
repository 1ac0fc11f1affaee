package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/webhook"
	"github.com/agentpay/agentpay/internal/embedded"
	"github.com/agentpay/agentpay/internal/queue"
	"github.com/agentpay/agentpay/internal/telemetry"
)

// overridesEvery is how long a price or a pause set through another process may take to hold in this one.
const overridesEvery = 2 * time.Second

// Role is the part of the work that a process does.
type Role string

// The roles. Only RoleAll can use the embedded stores.
const (
	RoleAll    Role = "all"
	RoleAPI    Role = "api"
	RoleWorker Role = "worker"
	// RoleSilentWorker is a worker that does not listen even for health checks.
	RoleSilentWorker Role = "silent-worker"
)

// Server is a running gateway.
type Server struct {
	*Gateway
	// URL is where callers reach it, and LocalURL where this machine does. They are empty if it does not listen.
	URL, LocalURL string
	// MetricsURL is empty if metrics_listen is.
	MetricsURL string
	// Redis says which Redis is in use.
	Redis   string
	Sweeper *invocation.Sweeper
	// Courier is nil in a process that takes no tasks.
	Courier *webhook.Courier
	// Routes are those of the doors.
	Routes []*echo.Route

	paused  atomic.Bool
	front   *front
	redis   *embedded.Redis
	queue   *queue.Queue
	worker  *invocation.Worker
	workers *queue.Workers
}

// Start returns once the server can take calls. Ctx bounds only the start.
func Start(ctx context.Context, options Options, role Role) (*Server, error) {
	if settings := options.Settings; role != RoleAll && (!settings.DatabaseURL.IsSet() || !settings.RedisURL.IsSet()) {
		return nil, errors.New("--role api and --role worker share their stores with other processes: set database_url and redis_url")
	}
	g, err := newGateway(options)
	if err != nil {
		return nil, err
	}
	if role != RoleAll && role != RoleAPI && g.plan.providers.makeMedia() && !options.Settings.PublicURL.IsSet() {
		return nil, errors.New("a worker puts the gateway's address in image and video results, and cannot know it: set public_url")
	}
	s := &Server{Gateway: g}
	if err := s.start(ctx, role); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, role Role) (err error) {
	// Listening comes first, so that a taken port is reported before any store is started.
	if role != RoleSilentWorker {
		if err := s.listen(ctx); err != nil {
			return err
		}
	}
	if err := s.listenForScrapes(ctx); err != nil {
		return err
	}
	if s.tracer, err = telemetry.NewTracer(s.plan.collector, Version()); err != nil {
		return err
	}
	s.onClose(s.tracer.Close)
	if err := s.openDatabase(ctx, embedded.OwnPostgres); err != nil {
		return err
	}
	if err := s.openQueue(ctx); err != nil {
		return err
	}
	if err := s.openServices(ctx, s.queue); err != nil {
		return err
	}
	s.Media.PublicURL = cmp.Or(strings.TrimRight(s.options.Settings.PublicURL.Value, "/"), s.URL)
	s.plan.threats.publishAt(cmp.Or(s.URL, s.PublicURL()))
	s.metrics.Watch(s.gauges()...)
	s.repeat(ctx, time.Minute, s.Feeds.Refresh)
	if err := s.startPayments(ctx); err != nil {
		return err
	}
	if err := s.startWork(ctx, role != RoleAPI); err != nil {
		return err
	}
	if role == RoleAll || role == RoleAPI {
		if err := s.notePause(ctx); err != nil {
			return err
		}
		s.repeat(ctx, overridesEvery, func(ctx context.Context) error { return errors.Join(s.RefreshCatalog(ctx), s.notePause(ctx)) })
		s.repeat(ctx, time.Hour, s.Identity.Prune)
		stop := s.queue.Listen(context.WithoutCancel(ctx), s.Invocations.Hear)
		s.onClose(func() error { stop(); return nil })
		s.front.open(s.ready, s.openDoors(ctx))
	} else if s.front != nil {
		s.front.open(s.ready, nil)
	}
	return nil
}

func (s *Server) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeMax)
	defer cancel()
	if s.notePause(ctx) != nil || s.queue.Ping(ctx) != nil {
		return errors.New("PostgreSQL or Redis is not answering: run agentpay doctor")
	}
	if s.paused.Load() {
		return errPaused
	}
	return nil
}

// Wait returns nil when ctx ends, or an error as soon as the server can no longer work.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.postgres.Exited():
		return errors.New("the embedded PostgreSQL stopped: see postgres.log in the data folder, then start again")
	case <-s.redis.Exited():
		return errors.New("the embedded Redis stopped: see redis/redis.log in the data folder, then start again")
	}
}

// Shutdown takes no more work, gives running calls the grace in the settings or until ctx ends, answers the
// requests that wait for them, and stops the stores. Queued calls stay in the database for the next worker.
func (s *Server) Shutdown(ctx context.Context) error {
	grace, cancel := context.WithTimeout(ctx, time.Duration(s.options.Settings.ShutdownGraceSec)*time.Second)
	defer cancel()
	s.front.refuseNew()
	if s.workers != nil {
		s.workers.StopTaking()
	}
	s.worker.Drain(grace)
	s.Payments.Drain(grace)
	s.Invocations.StopWaiting()
	return errors.Join(s.front.finish(context.WithoutCancel(ctx)), s.Close())
}
