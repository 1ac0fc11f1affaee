package api

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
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

type quoteReply struct {
	Endpoint  string          `json:"endpoint"`
	Allowed   bool            `json:"allowed"`
	Refusal   map[string]any  `json:"refusal,omitempty"`
	Currency  string          `json:"currency"`
	Hold      money.Money     `json:"hold"`
	MinCharge money.Money     `json:"min_charge"`
	WorstCase money.Money     `json:"worst_case"`
	Tightened bool            `json:"tightened"`
	Input     json.RawMessage `json:"input"`
}

func (d door) invoke(c echo.Context, caller account.Caller) error {
	header := c.Request().Header
	request, err := d.readRequest(c, caller)
	if err != nil {
		return err
	}
	if request.IdempotencyKey, err = single(header, idempotencyHeader); err != nil {
		return err
	}
	waitSec := preferredWait(header.Values("Prefer"))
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
		reply.Set(echo.HeaderRetryAfter, strconv.Itoa(retryAfterSec))
	}
	d.addReceipt(reply, call.Payment)
	d.linkToKeys(c, call)
	return answer(c, statusOfCall(call), call)
}

func (d door) quote(c echo.Context, caller account.Caller) error {
	request, err := d.readRequest(c, caller)
	if err != nil {
		return err
	}
	quote, err := d.Invocations.Quote(request)
	reply := quoteReply{
		Endpoint: request.Endpoint, Allowed: quote.Refusal == nil, Currency: "USD",
		Hold: quote.Hold, MinCharge: quote.MinCharge, WorstCase: quote.WorstCase, Tightened: quote.Tightened, Input: quote.Input,
	}
	if quote.Refusal != nil {
		reply.Refusal = errorBody(quote.Refusal)
	}
	return answerOK(c, reply, err)
}

func (d door) readRequest(c echo.Context, caller account.Caller) (request invocation.Request, err error) {
	request = invocation.Request{Caller: caller, RequestID: requestID(c)}
	if request.X402, err = d.paymentMethod(c.Request().Header); err != nil {
		return request, err
	}
	// Which limit applies depends on the endpoint, and that is inside the body.
	body, err := readBody(c, max(d.BodyBytes, d.LargeBodyBytes), "limits.chat_body_bytes; limits.body_bytes for other endpoints")
	if err != nil {
		return request, err
	}
	var asked struct {
		Endpoint  string          `json:"endpoint"`
		Input     json.RawMessage `json:"input"`
		MaxCharge *string         `json:"max_charge"`
	}
	if err := d.decode(body, requestSchema, &asked); err != nil {
		return request, err
	}
	if err := d.checkSize(asked.Endpoint, len(body)); err != nil {
		return request, err
	}
	request.Endpoint, request.Input = asked.Endpoint, asked.Input
	if asked.MaxCharge != nil {
		request.MaxCharge, err = parseAmount("max_charge", *asked.MaxCharge)
	}
	return request, err
}

func (d door) checkSize(endpoint string, size int) error {
	bytesMax, setting := d.BodyBytes, "limits.body_bytes"
	if entry, err := d.Catalog.Find(endpoint); err == nil && entry.Description.LargeInput {
		bytesMax, setting = d.LargeBodyBytes, "limits.chat_body_bytes"
	}
	if size > bytesMax {
		return tooLarge(bytesMax, setting)
	}
	return nil
}

func (d door) invocation(c echo.Context, key account.Key) error {
	call, err := d.Invocations.Get(c.Request().Context(), key.Caller(), c.Param("id"))
	d.linkToKeys(c, call)
	return answerOK(c, call, err)
}

func (d door) invocations(c echo.Context, key account.Key) error {
	_, asked, err := readQuery(c)
	if err != nil {
		return err
	}
	calls, total, err := d.Invocations.List(c.Request().Context(), key.Caller(), asked.offset(), asked.Size)
	return answerOK(c, pageOf(calls, total, asked), err)
}

func (d door) cancel(c echo.Context, key account.Key) error {
	call, err := d.Invocations.Cancel(key.Caller(), c.Param("id"))
	return answerOK(c, call, err)
}
