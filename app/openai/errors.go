package openai

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// final is the error of a call that was or may be charged. The official clients would otherwise repeat it, and pay again.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

var (
	errorTypes = map[int]string{
		http.StatusUnauthorized: "authentication_error", http.StatusPaymentRequired: "insufficient_quota",
		http.StatusForbidden: "permission_error", http.StatusTooManyRequests: "rate_limit_error",
	}
	// inTheirWords takes this door's body for the input, as its callers see it.
	inTheirWords = strings.NewReplacer("input.", "", "/agent/v1/models?kind=chat", "/v1/models", "/agent/v1/models?kind=image", "/v1/models")
)

func (d door) answerError(c echo.Context, err error) error {
	status, body := d.errorOf(c, err)
	return wire.Answer(c, status, body)
}

func (d door) errorOf(c echo.Context, err error) (status int, body map[string]any) {
	header := c.Response().Header()
	refused := d.Refuse(c.Request().Context(), c.Path(), header, err)
	if _, is := errors.AsType[final](err); is {
		header.Set("X-Should-Retry", "false")
	}
	details, status := wire.ErrorBody(refused), wire.StatusOf(refused.Code)
	details["message"], details["param"], details["request_id"] = inTheirWords.Replace(refused.Message), nil, wire.RequestID(c)
	if id, named := details["invocation_id"].(string); named {
		header.Set(invocationHeader, id)
	} else if id := header.Get(invocationHeader); id != "" {
		details["invocation_id"] = id
	}
	if field, named := details["field"].(string); named {
		details["param"] = inTheirWords.Replace(field)
		delete(details, "field")
	}
	switch {
	case details["reason"] == capabilities.UnknownModel:
		status, details["code"] = http.StatusNotFound, "model_not_found"
	case refused.Code == refusal.IdempotencyConflict:
		header.Set("X-Should-Retry", "false")
	}
	if details["type"] = cmp.Or(errorTypes[status], "invalid_request_error"); status >= http.StatusInternalServerError || status == http.StatusRequestTimeout {
		details["type"] = "server_error"
	}
	return status, map[string]any{"error": details}
}
