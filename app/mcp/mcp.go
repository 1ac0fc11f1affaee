// Package mcp is the Model Context Protocol door: the toolbox over Streamable HTTP. It keeps no session, so any process
// can answer any request.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Path is where the door is.
const Path = "/api/mcp"

const (
	paymentMeta = "x402/payment"
	// everyTool is the one tool that the SDK knows. Every call goes through it, so that the SDK shapes each result
	// for the revision that its client speaks.
	everyTool = "call"
	// From this revision on, an error about a request whose id could not be read has no id, where JSON-RPC has null.
	omitsIDFrom = "2025-11-25"
)

// methods are those that the door answers, apart from notifications.
var methods = []string{"initialize", "ping", "server/discover", "tools/list", "tools/call"}

const instructions = "Each tool's description ends with its price, which is taken from your key's wallet. get_quote prices a call without making it. " +
	`If a call answers with the code "pending", fetch it with get_invocation: repeating it would pay again. ` +
	`A threat check's status "unknown" means that it did not finish, so do not go ahead on it.`

type door struct {
	*toolbox.Box
	// whole answers in JSON. Streaming answers in events, for a client that has asked for progress.
	whole, streaming http.Handler
}

// Mount adds the door to a server.
func Mount(routes *echo.Echo, box *toolbox.Box) {
	d := &door{Box: box}
	server := sdk.NewServer(&sdk.Implementation{Name: "agentpay", Title: "AgentPay", Version: box.Version},
		&sdk.ServerOptions{Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	server.AddTool(&sdk.Tool{Name: everyTool, InputSchema: asObject(nil)}, d.call)
	server.AddReceivingMiddleware(d.serveTools)
	handler := func(whole bool) http.Handler {
		// Behind a proxy on this machine the Host is not local, and no request is trusted for where it comes from.
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
			&sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: whole, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1})
	}
	d.whole, d.streaming = handler(true), handler(false)
	routes.POST(Path, d.serve)
}

func (d *door) serve(c echo.Context) error {
	request, failure := d.ReadRPC(c)
	if failure != nil {
		return refuse(c, request, failure)
	}
	handler := d.whole
	if d.streams(request) {
		handler = d.streaming
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), toolbox.WaitMax+toolbox.WaitUsual)
	defer cancel()
	untilCancelled, stop := d.followCancellation(ctx, c, request)
	defer stop()
	current := &exchange{ResponseWriter: c.Response(), ctx: untilCancelled, visitor: request.Visitor}
	inner := c.Request().Clone(context.WithValue(ctx, exchangeKey{}, current))
	// The body has been read, bounded and found to be JSON, and a bare curl names no types.
	inner.Body = io.NopCloser(bytes.NewReader(request.Body))
	inner.Header.Del(sessionHeader)
	inner.Header.Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	inner.Header.Set(echo.HeaderAccept, "application/json, text/event-stream")
	if handler.ServeHTTP(current, inner); current.refusal == nil {
		return nil
	}
	words := strings.TrimSpace(current.refusal.String())
	failure = d.RPCError(c, toolbox.CodeRequest, refusal.New(refusal.InvalidInput, "%.300s", words))
	if failure.Status = http.StatusBadRequest; !slices.Contains(methods, request.Method) {
		failure.Status, failure.Code = http.StatusOK, toolbox.CodeMethod
	}
	c.Response().Header().Del(echo.HeaderContentType)
	return refuse(c, request, failure)
}

// refuse answers a request that never reached a method.
func refuse(c echo.Context, request toolbox.RPC, failure *toolbox.RPCError) error {
	if request.ID == nil && c.Request().Header.Get("MCP-Protocol-Version") >= omitsIDFrom {
		return wire.Answer(c, cmp.Or(failure.Status, http.StatusOK), map[string]any{"jsonrpc": "2.0", "error": failure})
	}
	return request.Answer(c, nil, failure)
}

// streams is true of a request for progress. A check or a payment has headers that are known only at its end, so it gets none.
func (d *door) streams(request toolbox.RPC) bool {
	var params struct {
		Name string         `json:"name"`
		Meta map[string]any `json:"_meta"`
	}
	return capabilities.Decode(request.Params, &params) == nil && params.Meta["progressToken"] != nil &&
		request.Key != nil && request.Payment == "" && params.Meta[paymentMeta] == nil && !d.IsCheck(params.Name)
}

// serveTools answers for the tools, which differ by key and change with the catalogue, and leaves the rest to the SDK.
func (d *door) serveTools(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		current := ctx.Value(exchangeKey{}).(*exchange)
		if call, is := request.(*sdk.CallToolRequest); is {
			current.tool, call.Params.Name = call.Params.Name, everyTool
		}
		result, err := next(ctx, method, request)
		if listed, is := result.(*sdk.ListToolsResult); is && err == nil {
			listed.Tools, listed.CacheScope = describe(d.List(current.visitor.Key)), "private"
		}
		return result, err
	}
}
