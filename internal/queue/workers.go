package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const (
	// pollEvery is how long Asynq pauses on an empty queue. The hook does the real waiting.
	pollEvery = time.Millisecond
	// choresEvery slows the chores that Asynq runs for features we do not use.
	choresEvery = time.Minute
)

// Workers handle the queue's tasks.
type Workers struct {
	server *asynq.Server
	redis  *redis.Client
	hook   *wakeHook
}

// StartWorkers runs handle for each task, up to concurrency at once.
//
// Handle gets no context from Asynq, which cancels it when a task's lease is lost. Losing Redis must not
// interrupt work that is already running.
func (q *Queue) StartWorkers(concurrency int, handle func(payload string)) (*Workers, error) {
	workers := q.newWorkers()
	if err := workers.start(q, concurrency, handle); err != nil {
		return nil, errors.Join(fmt.Errorf("start the workers: %w", err), workers.Close())
	}
	return workers, nil
}

func (q *Queue) newWorkers() *Workers {
	workers := &Workers{redis: q.connect(), hook: newWakeHook(q.connect(), q.name)}
	workers.redis.AddHook(workers.hook)
	return workers
}

func (w *Workers) start(q *Queue, concurrency int, handle func(payload string)) error {
	w.server = asynq.NewServerFromRedisClient(w.redis, asynq.Config{
		Concurrency:              concurrency,
		Queues:                   map[string]int{q.name: 1},
		TaskCheckInterval:        pollEvery,
		DelayedTaskCheckInterval: choresEvery,
		JanitorInterval:          choresEvery,
		Logger:                   asynqLog{q.log},
		LogLevel:                 asynq.WarnLevel,
	})
	return w.server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handle(string(task.Payload()))
		return nil
	}))
}

// StopTaking leaves further tasks in the queue. Those being handled go on.
func (w *Workers) StopTaking() {
	w.hook.close()
	w.server.Stop()
}

// Close ends the workers. Call it once the handlers have returned.
func (w *Workers) Close() error {
	w.StopTaking()
	w.server.Shutdown()
	return w.redis.Close()
}

type asynqLog struct{ log *slog.Logger }

func (l asynqLog) Debug(args ...any) { l.log.Debug("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLog) Info(args ...any)  { l.log.Info("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLog) Warn(args ...any)  { l.log.Warn("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLog) Error(args ...any) { l.log.Error("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLog) Fatal(args ...any) { l.Error(args...) }

// go-redis would print every failed dial to standard error. Its callers log the failures that matter.
func init() { redis.SetLogger(silentLog{}) }

type silentLog struct{}

func (silentLog) Printf(context.Context, string, ...any) {}
