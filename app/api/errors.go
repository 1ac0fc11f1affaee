package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const retryAfterSec = 2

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
	refusal.Internal:             http.StatusInternalServerError,
	refusal.ExecutionInterrupted: http.StatusServiceUnavailable,
	refusal.ProviderBusy:         http.StatusServiceUnavailable,
	refusal.ProviderUnavailable:  http.StatusServiceUnavailable,
	refusal.ServiceUnavailable:   http.StatusServiceUnavailable,
	refusal.StartLost:            http.StatusServiceUnavailable,
	refusal.UpstreamUnavailable:  http.StatusServiceUnavailable,
	refusal.X402DailyLoss:        http.StatusServiceUnavailable,
}

func statusOfCode(code refusal.Code) int {
	if status, listed := statuses[code]; listed {
		return status
	}
	return http.StatusBadRequest
}

// statusOfCall is the HTTP status of creating or replaying a call.
func statusOfCall(call invocation.Invocation) int {
	switch {
	case call.Status == invocation.Succeeded || call.Status == invocation.ManualReview:
		return http.StatusOK
	case call.Status == invocation.TimedOut && call.Billing.Status == invocation.BillReleased:
		return http.StatusRequestTimeout
	case call.Status == invocation.Failed:
		return statusOfCode(call.Error.Code)
	default:
		return http.StatusAccepted
	}
}

func callersFault(err error) bool {
	refused := refusal.From(err)
	return refused != nil && statusOfCode(refused.Code) < http.StatusInternalServerError
}

func (d door) answerError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	refused := asRefusal(err, c)
	if cause := errors.Unwrap(refused); cause != nil && c.Request().Context().Err() == nil {
		d.Log.Error("request failed", "request", requestID(c), "route", c.Path(), "client", c.RealIP(), "error", cause)
	}
	header := c.Response().Header()
	if refused.Code.Retryable() {
		header.Set(echo.HeaderRetryAfter, fmt.Sprint(retryAfterSec))
	}
	if seconds, known := refused.Details["retry_after"]; known {
		header.Set(echo.HeaderRetryAfter, fmt.Sprint(seconds))
	}
	if refused.Code == refusal.KeyInvalid {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	body := errorBody(refused)
	body["request_id"] = requestID(c)
	if demand, ok := errors.AsType[*payment.Demand](err); ok {
		d.addChallenge(header, body, demand)
	}
	_ = answer(c, statusOfCode(refused.Code), body) // It fails only if the caller has gone.
}

func errorBody(refused *refusal.Error) map[string]any {
	body := map[string]any{"code": refused.Code, "message": refused.Message, "retryable": refused.Code.Retryable()}
	maps.Copy(body, refused.Details)
	return body
}

func asRefusal(err error, c echo.Context) *refusal.Error {
	switch refused := refusal.From(err); {
	case refused != nil:
		return refused
	case errors.Is(err, echo.ErrNotFound):
		return refusal.New(refusal.NotFound, "there is no such route: the API is under %s, starting with GET %[1]s/key", prefix)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return refusal.New(refusal.MethodNotAllowed, "this route takes %s",
			strings.TrimPrefix(c.Response().Header().Get(echo.HeaderAllow), "OPTIONS, "))
	case database.Transient(err) || database.LockTimedOut(err):
		return refusal.New(refusal.ServiceUnavailable,
			"the database did not answer in time: send the same request again, with the same Idempotency-Key").Because(err)
	default:
		return refusal.New(refusal.Internal,
			"the gateway failed: give the operator this request_id. Sending the same Idempotency-Key again is safe").Because(err)
	}
}

// Unavailable answers, in the API's form, a request that came while the routes could not take it.
func Unavailable(w http.ResponseWriter, message string) {
	body := errorBody(refusal.New(refusal.ServiceUnavailable, "%s", message))
	body["request_id"] = ids.New("req")
	w.Header().Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	w.Header().Set(echo.HeaderRetryAfter, fmt.Sprint(retryAfterSec))
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
