// Package a2a is the Agent2Agent door: the toolbox as skills, over JSON-RPC, in versions 0.3 and 1.0.
// It reads either version's forms whichever is asked for, because clients mix them.
package a2a

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// Where the door and its card are.
const (
	Path     = "/api/a2a"
	cardPath = "/.well-known/agent-card.json"
)

// The protocol's error codes, and ours for a source that is down.
const (
	codeNoTask, codeNotCancellable, codeNoPush, codeUnsupported = -32001, -32002, -32003, -32004
	codeNoExtendedCard, codeNoVersion, codeOutage               = -32007, -32009, -32010
)

type version string

const v03, v10 version = "0.3", "1.0"

// paymentExtensions are the two names of a2a-x402.
var paymentExtensions = []string{"https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2", "https://github.com/google-a2a/a2a-x402/v0.1"}

type door struct {
	*toolbox.Box
	db     *database.DB
	recent *lru.Cache[string, recentTask]
}

// request is one that has been read.
type request struct {
	*door
	toolbox.RPC
	c       echo.Context
	version version
	// x402Version is the one that the client most likely reads.
	x402Version x402.Version
}

// Mount adds the door to a server.
func Mount(routes *echo.Echo, box *toolbox.Box, db *database.DB) {
	recent, _ := lru.New[string, recentTask](recentTasksMax) // It fails only on a size below one.
	d := &door{box, db, recent}
	routes.POST(Path, d.serve)
	routes.GET(cardPath, d.card)
	routes.GET("/.well-known/agent.json", d.card)
}

func versionOf(c echo.Context) version {
	asked := strings.TrimSpace(cmp.Or(c.Request().Header.Get("A2A-Version"), c.QueryParam("A2A-Version"), string(v03)))
	if parts := strings.Split(asked, "."); len(parts) == 3 {
		asked = parts[0] + "." + parts[1]
	}
	return version(asked)
}

func (d *door) serve(c echo.Context) error {
	rpc, failure := d.ReadRPC(c)
	if failure != nil {
		return rpc.Answer(c, nil, failure)
	}
	asked := request{door: d, RPC: rpc, c: c, version: versionOf(c), x402Version: x402.V2}
	// The payment extension was written for A2A 0.3 and x402 version 1, and its clients read nothing newer.
	if d.activatePayments(c) && asked.version == v03 {
		asked.x402Version = x402.V1
	}
	result, failure := asked.dispatch()
	return rpc.Answer(c, result, failure)
}

// activatePayments confirms the payment extension to a client that asks for it, and reports whether it did.
func (d *door) activatePayments(c echo.Context) (activated bool) {
	for _, name := range []string{"A2A-Extensions", "X-A2A-Extensions"} {
		for _, extension := range paymentExtensions {
			if d.Payments.Enabled() && strings.Contains(c.Request().Header.Get(name), extension) {
				c.Response().Header().Add(name, extension)
				activated = true
			}
		}
	}
	return activated
}

func (r request) dispatch() (any, *toolbox.RPCError) {
	switch method := r.Method; {
	case r.version != v03 && r.version != v10:
		return nil, r.refuse(codeNoVersion, "A2A-Version must be 0.3 or 1.0")
	case method == "SendMessage" || method == "message/send":
		sent, failure := r.send()
		if r.version == v10 {
			return map[string]any{"task": sent.in(v10)}, failure
		}
		return sent.in(v03), failure
	case method == "GetTask" || method == "tasks/get":
		return r.onTask(r.find)
	case method == "CancelTask" || method == "tasks/cancel":
		return r.onTask(r.cancel)
	case strings.Contains(strings.ToLower(method), "pushnotification"):
		return nil, r.refuse(codeNoPush, "this agent sends no push notifications: read the task instead")
	case strings.Contains(method, "Extended"):
		return nil, r.refuse(codeNoExtendedCard, "this agent has only its public card")
	case slices.Contains([]string{"message/stream", "SendStreamingMessage", "tasks/resubscribe", "SubscribeToTask", "ListTasks"}, method):
		return nil, r.refuse(codeUnsupported, "this agent neither streams nor lists tasks: send a message, and read its task by id")
	}
	return nil, r.refuse(toolbox.CodeMethod, "there is no such method: use SendMessage, GetTask or CancelTask, or their 0.3 names")
}

func (r request) onTask(act func(id string) (task, error)) (any, *toolbox.RPCError) {
	var params struct {
		ID string `json:"id"`
	}
	if capabilities.Decode(r.Params, &params) != nil || params.ID == "" {
		return nil, r.refuse(toolbox.CodeParams, "params must have the id of a task")
	}
	found, err := act(params.ID)
	return found.in(r.version), r.failure(err)
}

func (r request) refuse(code int, message string) *toolbox.RPCError {
	return r.RPCError(r.c, code, refusal.New(refusal.InvalidInput, "%s", message))
}

func (r request) failure(err error) *toolbox.RPCError {
	switch {
	case err == nil:
		return nil
	case refusal.Is(err, refusal.NotFound):
		return r.RPCError(r.c, codeNoTask, err)
	case refusal.Is(err, refusal.NotCancellable):
		return r.RPCError(r.c, codeNotCancellable, err)
	case refusal.Is(err, refusal.InvalidInput):
		return r.RPCError(r.c, toolbox.CodeParams, err)
	}
	return r.RPCError(r.c, toolbox.CodeServer, err)
}

func faultOf(outcome toolbox.Outcome) *toolbox.RPCError {
	failure := &toolbox.RPCError{Code: toolbox.CodeServer, Message: outcome.Refusal.Message, Data: outcome.Trouble()}
	switch outcome.Fault() {
	case toolbox.OfRequest, toolbox.OfCVEID:
		failure.Code = toolbox.CodeParams
	case toolbox.OfSource, toolbox.OfContextSource:
		failure.Status, failure.Code = http.StatusServiceUnavailable, codeOutage
	}
	return failure
}
