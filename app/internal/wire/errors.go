package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// RetryAfterSec is the pause that a retryable refusal asks for, unless it knows better.
const RetryAfterSec = 2

// statuses maps codes to HTTP. A code that is not here is a 400.
var statuses = map[refusal.Code]int{
	refusal.KeyInvalid:           http.StatusUnauthorized,
	refusal.InsufficientFunds:    http.StatusPaymentRequired,
	refusal.PaymentExpired:       http.StatusPaymentRequired,
	refusal.PaymentInvalid:       http.StatusPaymentRequired,
	refusal.PaymentRequired:      http.StatusPaymentRequired,
	refusal.KeyPaused:            http.StatusForbidden,
	refusal.PaymentFailed:        http.StatusForbidden,
	refusal.PolicyDenied:         http.StatusForbidden,
	refusal.WalletFrozen:         http.StatusForbidden,
	refusal.EndpointNotFound:     http.StatusNotFound,
	refusal.NotFound:             http.StatusNotFound,
	refusal.MethodNotAllowed:     http.StatusMethodNotAllowed,
	refusal.UpstreamTimeout:      http.StatusRequestTimeout,
	refusal.IdempotencyConflict:  http.StatusConflict,
	refusal.NotCancellable:       http.StatusConflict,
	refusal.PaymentDuplicate:     http.StatusConflict,
	refusal.ReservationConflict:  http.StatusConflict,
	refusal.ReservationExpired:   http.StatusConflict,
	refusal.BodyTooLarge:         http.StatusRequestEntityTooLarge,
	refusal.RateLimited:          http.StatusTooManyRequests,
	refusal.AbuseRateLimited:     http.StatusTooManyRequests,
	refusal.Internal:             http.StatusInternalServerError,
	refusal.ExecutionInterrupted: http.StatusServiceUnavailable,
	refusal.ProviderBusy:         http.StatusServiceUnavailable,
	refusal.ProviderUnavailable:  http.StatusServiceUnavailable,
	refusal.ServiceUnavailable:   http.StatusServiceUnavailable,
	refusal.StartLost:            http.StatusServiceUnavailable,
	refusal.UpstreamUnavailable:  http.StatusServiceUnavailable,
	refusal.X402DailyLoss:        http.StatusServiceUnavailable,
}

// StatusOf is the HTTP status of a code.
func StatusOf(code refusal.Code) int {
	if status, listed := statuses[code]; listed {
		return status
	}
	return http.StatusBadRequest
}

// StatusOfCall is the HTTP status of creating or replaying a call.
func StatusOfCall(call invocation.Invocation) int {
	switch {
	case call.Status == invocation.Succeeded || call.Status == invocation.ManualReview:
		return http.StatusOK
	case call.Status == invocation.TimedOut && call.Billing.Status == invocation.BillReleased:
		return http.StatusRequestTimeout
	case call.Status == invocation.Failed:
		return StatusOf(call.Error.Code)
	default:
		return http.StatusAccepted
	}
}

// Refuse turns any error into what its caller may be told, logs its private cause, and sets the headers that go with it.
func (s Site) Refuse(ctx context.Context, route string, header http.Header, err error) *refusal.Error {
	refused := asRefusal(err, header)
	rememberRefusal(ctx, refused)
	if cause := errors.Unwrap(refused); cause != nil && ctx.Err() == nil {
		s.Log.Error("request failed", "request", header.Get(echo.HeaderXRequestID), "route", route, "error", cause)
	}
	if seconds, known := refused.Details["retry_after"]; known {
		header.Set(echo.HeaderRetryAfter, fmt.Sprint(seconds))
	} else if refused.Code.Retryable() && refused.Code != refusal.AbuseRateLimited {
		header.Set(echo.HeaderRetryAfter, fmt.Sprint(RetryAfterSec))
	}
	if refused.Code == refusal.KeyInvalid {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	return refused
}

// AnswerError is the handler of errors for every route that has no shape of its own for them.
func (s Site) AnswerError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	refused := s.Refuse(c.Request().Context(), c.Path(), c.Response().Header(), err)
	body := ErrorBody(refused)
	body["request_id"] = RequestID(c)
	if demand, ok := errors.AsType[*payment.Demand](err); ok {
		maps.Copy(body, demand.BodyV1())
		s.AddChallenge(c.Response().Header(), demand)
	}
	_ = Answer(c, StatusOf(refused.Code), body) // It fails only if the caller has gone.
}

// ErrorBody is a refusal's wire form.
func ErrorBody(refused *refusal.Error) map[string]any {
	body := map[string]any{"code": refused.Code, "message": refused.Message, "retryable": refused.Code.Retryable()}
	maps.Copy(body, refused.Details)
	return body
}

func asRefusal(err error, header http.Header) *refusal.Error {
	switch refused := refusal.From(err); {
	case refused != nil:
		return refused
	case errors.Is(err, echo.ErrNotFound):
		return refusal.New(refusal.NotFound, "there is no such route: the API is under /agent/v1, starting with GET /agent/v1/key, and /llms.txt lists the rest")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return refusal.New(refusal.MethodNotAllowed, "this route takes %s",
			strings.TrimPrefix(header.Get(echo.HeaderAllow), "OPTIONS, "))
	case database.Transient(err) || database.LockTimedOut(err):
		return refusal.New(refusal.ServiceUnavailable,
			"the database did not answer in time: send the same request again, with the same Idempotency-Key").Because(err)
	default:
		return refusal.New(refusal.Internal,
			"the gateway failed: give the operator this request_id. Sending the same Idempotency-Key again is safe").Because(err)
	}
}
