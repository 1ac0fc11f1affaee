package toolbox

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// JSON-RPC's own error codes, and the first of those that it leaves to servers.
const (
	codeParse    = -32700
	CodeRequest  = -32600
	CodeMethod   = -32601
	CodeParams   = -32602
	CodeInternal = -32603
	CodeServer   = -32000
)

const (
	// envelopeDepth is the most that a door nests arguments in.
	envelopeDepth = 6
	// WaitMax is within the time that the server gives a reply.
	WaitMax = 150 * time.Second
)

// callMethods run a tool, on MCP or on A2A. Every other method counts against its key's rate of reads.
var callMethods = []string{"tools/call", "message/send", "SendMessage"}

// RPC is a JSON-RPC request, and who sent it.
type RPC struct {
	Visitor `json:"-"`
	Body    []byte          `json:"-"`
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

// RPCError is JSON-RPC's error object, and the HTTP status to send it with if that is not 200.
type RPCError struct {
	Status  int            `json:"-"`
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    map[string]any `json:"data"`
}

// ReadRPC greets a request and reads its body. It takes no batch, because a request id names one call.
func (b *Box) ReadRPC(c echo.Context) (request RPC, failure *RPCError) {
	visitor, unwelcome := b.Greet(c)
	body, err := b.readBody(c, visitor)
	code := CodeRequest
	if err == nil {
		if request.Body, err = strictjson.Normalize(body, b.JSONDepth+envelopeDepth); err != nil {
			code = codeParse
		} else if capabilities.Decode(request.Body, &request) != nil || request.Version != "2.0" {
			err = refusal.Invalid("body", `must be one JSON-RPC request, with "jsonrpc": "2.0" and a method, and not a batch`)
		}
	}
	if request.Visitor = visitor; unwelcome != nil {
		code, err = CodeServer, unwelcome
	}
	if err == nil && visitor.Key != nil && !slices.Contains(callMethods, request.Method) {
		code, err = CodeServer, b.Accounts.PaceRead(c.Request().Context(), visitor.Key.Caller(), 1)
	}
	if err != nil {
		failure = b.RPCError(c, code, err)
		failure.Status = wire.StatusOf(failure.Data["code"].(refusal.Code))
	}
	return request, failure
}

// RPCError reports an error of the request itself.
func (b *Box) RPCError(c echo.Context, code int, err error) *RPCError {
	refused := b.Refuse(c.Request().Context(), c.Path(), c.Response().Header(), err)
	data := wire.ErrorBody(refused)
	data["request_id"] = wire.RequestID(c)
	return &RPCError{Code: code, Message: refused.Message, Data: data}
}

// Answer replies with a result or a failure.
func (r RPC) Answer(c echo.Context, result any, failure *RPCError) error {
	reply := map[string]any{"jsonrpc": "2.0", "id": r.ID, "result": result}
	if failure == nil {
		return wire.Answer(c, http.StatusOK, reply)
	}
	delete(reply, "result")
	reply["error"] = failure
	return wire.Answer(c, cmp.Or(failure.Status, http.StatusOK), reply)
}

// ReadOptions takes a call's options from a door's metadata, where their names begin with prefix. They win over headers.
func (c *Call) ReadOptions(metadata map[string]any, prefix, paymentName string) (err error) {
	options := maps.Clone(metadata)
	for _, alias := range []string{"idempotency_key", "idempotencyKey", prefix + "idempotency_key"} {
		if value, given := options[alias]; given {
			options[prefix+"idempotency-key"] = value
		}
	}
	for name, value := range options {
		text, isText := value.(string)
		seconds, isNumber := value.(float64)
		switch name {
		case paymentName:
			if c.Payment = text; !isText && value != nil {
				object, _ := json.Marshal(value) // It has just been read.
				c.Payment = base64.StdEncoding.EncodeToString(object)
			}
		case prefix + "idempotency-key":
			if c.IdempotencyKey = text; text == "" {
				return refusal.Invalid(name, "must be text that is new for this operation, and the same when you retry it")
			}
		case prefix + "max-charge":
			if c.MaxCharge, err = wire.ParseAmount(name, text); err != nil {
				return err
			}
		case prefix + "wait":
			if !isNumber || seconds < 0 {
				return refusal.Invalid(name, "must be a number of seconds")
			}
			c.Wait = time.Duration(math.Min(seconds, WaitMax.Seconds()) * float64(time.Second))
		default:
			if strings.HasPrefix(name, prefix) && name != prefix+"idempotency_key" {
				return refusal.Invalid(fmt.Sprintf("%.60s", name), "is not an option (known: %[1]sidempotency-key, %[1]smax-charge, %[1]swait)", prefix)
			}
		}
	}
	return nil
}
