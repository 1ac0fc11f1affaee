package api

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/strictjson"
)

var requestSchema = strictjson.MustCompile(`{
	"type": "object",
	"additionalProperties": false,
	"required": ["endpoint", "input"],
	"properties": {
		"endpoint": {"type": "string", "minLength": 1, "description": "An id from GET /agent/v1/catalog."},
		"input": {"type": "object", "description": "An object that fits the endpoint's input_schema."},
		"max_charge": {"type": ["string", "null"], "description": "Dollars in quotes, such as \"0.05\"."}
	}
}`)

func (d door) invoke(c echo.Context, caller account.Caller) error {
	if err := d.Invocations.CheckRoom(caller); err != nil {
		return err
	}
	header := c.Request().Header
	request, err := d.readRequest(c, caller)
	if err != nil {
		return err
	}
	if request.IdempotencyKey, err = wire.Single(header, wire.IdempotencyHeader); err != nil {
		return err
	}
	waitSec := wire.PreferredWait(header)
	wait := time.Duration(waitSec) * time.Second
	if request.X402 != nil {
		wait = paymentWait(header)
	}
	call, replayed, err := d.Invocations.Invoke(c.Request().Context(), request, wait)
	if err != nil {
		return err
	}
	reply := c.Response().Header()
	reply.Set(echo.HeaderLocation, prefix+"/invocations/"+call.ID)
	if waitSec > 0 && call.Final() {
		reply.Set("Preference-Applied", "wait="+strconv.Itoa(waitSec))
	}
	if replayed {
		reply.Set("Idempotent-Replayed", "true")
	} else if call.Error != nil && call.Error.Retryable {
		reply.Set(echo.HeaderRetryAfter, strconv.Itoa(wire.RetryAfterSec))
	}
	d.AddReceipt(reply, call.Payment)
	d.linkToKeys(c, call)
	return wire.Answer(c, wire.StatusOfCall(call), call)
}

func (d door) quote(c echo.Context, caller account.Caller) error {
	request, err := d.readRequest(c, caller)
	if err != nil {
		return err
	}
	quote, err := d.Quote(request)
	return wire.AnswerOK(c, quote, err)
}

func (d door) readRequest(c echo.Context, caller account.Caller) (request invocation.Request, err error) {
	request = invocation.Request{Caller: caller, RequestID: wire.RequestID(c)}
	if request.X402, err = d.paymentMethod(c.Request().Header); err != nil {
		return request, err
	}
	body, err := d.ReadLargeBody(c)
	if err != nil {
		return request, err
	}
	var asked struct {
		Endpoint  string          `json:"endpoint"`
		Input     json.RawMessage `json:"input"`
		MaxCharge *string         `json:"max_charge"`
	}
	if err := d.Decode(body, requestSchema, &asked); err != nil {
		return request, err
	}
	var sold capabilities.Description
	if entry, err := d.Catalog.Find(asked.Endpoint); err == nil {
		sold = entry.Description
	}
	if err := d.CheckSize(sold, len(body)); err != nil {
		return request, err
	}
	request.Endpoint, request.Input = asked.Endpoint, asked.Input
	if asked.MaxCharge != nil {
		request.MaxCharge, err = wire.ParseAmount("max_charge", *asked.MaxCharge)
	}
	return request, err
}

func (d door) invocation(c echo.Context, key account.Key) error {
	call, err := d.Invocations.Get(c.Request().Context(), key.Caller(), c.Param("id"))
	d.linkToKeys(c, call)
	return wire.AnswerOK(c, call, err)
}

func (d door) invocations(c echo.Context, key account.Key) error {
	_, asked, err := readQuery(c)
	if err != nil {
		return err
	}
	calls, total, err := d.Invocations.List(c.Request().Context(), key.Caller(), asked.offset(), asked.Size)
	return wire.AnswerOK(c, pageOf(calls, total, asked), err)
}

func (d door) cancel(c echo.Context, key account.Key) error {
	call, err := d.Invocations.Cancel(key.Caller(), c.Param("id"))
	return wire.AnswerOK(c, call, err)
}
