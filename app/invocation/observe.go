package invocation

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/telemetry"
	"github.com/agentpay/agentpay/ledger/money"
)

// observe counts a committed batch, and logs the calls that it ended.
func (s *Service) observe(b *batch, steps int, took time.Duration) {
	metrics := s.config.Metrics
	metrics.CommitSeconds.Observe(took.Seconds())
	metrics.CommitSteps.Observe(float64(steps))
	var charged money.Money
	for _, call := range b.closed {
		metrics.Calls.WithLabelValues(call.Endpoint, call.Provider, string(call.Status)).Inc()
		charged = charged.Add(call.Charged)
		level := slog.LevelDebug
		if call.Loss.IsPositive() {
			level = slog.LevelWarn
			metrics.Loss.Add(call.Loss.Decimal().InexactFloat64())
		}
		if ctx := context.Background(); s.config.Log.Enabled(ctx, level) {
			s.config.Log.Log(ctx, level, "call ended", "invocation", call.ID, "request", call.RequestID, "capability", call.Endpoint,
				"status", call.Status, "code", call.ErrorCode, "charged", call.Charged, "loss", call.Loss)
		}
	}
	metrics.Charged.Add(charged.Decimal().InexactFloat64())
}

// executeObserved is execute, timed and traced.
func (s *Service) executeObserved(ctx context.Context, call *store.Call, now time.Time, listener *capabilities.Listener) ending {
	began := time.Now()
	ctx, span := telemetry.Start(ctx, call.Endpoint)
	ended := s.execute(ctx, call, now, listener)
	endSpan(span, call, ended.failure)
	s.config.Metrics.ProviderSeconds.WithLabelValues(call.Provider).Observe(time.Since(began).Seconds())
	if ended.failure != nil && errors.Unwrap(ended.failure) != nil {
		s.config.Log.Warn("attempt failed", "invocation", call.ID, "request", call.RequestID, "provider", call.Provider,
			"code", ended.failure.Code, "cause", errors.Unwrap(ended.failure))
	}
	return ended
}

// endSpan records a failure by its code alone, since its message may quote the input. Call and failure may be nil.
func endSpan(span trace.Span, call *store.Call, failure *refusal.Error) {
	if call != nil && span.IsRecording() {
		span.SetAttributes(attribute.String("agentpay.invocation", call.ID), attribute.String("agentpay.provider", call.Provider))
	}
	if failure != nil {
		span.SetStatus(codes.Error, string(failure.Code))
	}
	span.End()
}
