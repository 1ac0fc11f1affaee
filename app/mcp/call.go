package mcp

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/capabilities"
)

// faults are the refusals that are JSON-RPC errors. Any other is a result with isError.
// Where no status is given, it is the one that the client's revision has for the code.
var faults = map[toolbox.Fault]struct{ status, code int }{
	toolbox.OfRequest:       {code: toolbox.CodeParams},
	toolbox.OfCVEID:         {code: -32004},
	toolbox.OfSource:        {http.StatusServiceUnavailable, -32003},
	toolbox.OfContextSource: {http.StatusServiceUnavailable, toolbox.CodeInternal},
}

func (d *door) call(ctx context.Context, request *sdk.CallToolRequest) (_ *sdk.CallToolResult, err error) {
	current := ctx.Value(exchangeKey{}).(*exchange)
	params, requestID := request.Params, map[string]any{"request_id": current.visitor.RequestID}
	// The SDK runs this on a goroutine of its own, which the server's recovery does not cover.
	defer func() {
		if cause := recover(); cause != nil {
			d.Log.Error("request failed", "request", current.visitor.RequestID, "route", Path, "error", fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
			err = rpcError(toolbox.CodeInternal, "the gateway failed: give the operator this request_id", requestID)
		}
	}()
	call := toolbox.Call{Visitor: current.visitor, Tool: current.tool, Arguments: params.Arguments, Resource: Resource(current.tool), Wait: toolbox.WaitUsual}
	if token := params.GetProgressToken(); token != nil {
		reports := 0.0
		call.Progress = func(made invocation.Invocation) {
			reports++
			words := made.ID + " is " + string(made.Status)
			if made.Progress != nil {
				words += fmt.Sprintf(", with %d of %d items done", made.Progress.Done, made.Progress.Total)
			}
			// It fails only if the caller has gone.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: reports, Message: words})
		}
	}
	if err := call.ReadOptions(params.Meta, "agentpay/", paymentMeta); err != nil {
		return nil, rpcError(toolbox.CodeParams, err.Error(), requestID)
	}
	outcome := d.Call(current.ctx, call)
	if outcome.Refusal != nil {
		if fault, is := faults[outcome.Fault()]; is {
			current.set(fault.status, outcome.Header)
			return nil, rpcError(fault.code, outcome.Refusal.Message, outcome.Trouble())
		}
	}
	current.set(http.StatusOK, outcome.Header)
	return resultOf(outcome)
}

// Resource names a tool in a challenge.
func Resource(tool string) string { return "mcp://tool/" + tool }

func rpcError(code int, message string, data map[string]any) error {
	text, _ := capabilities.Encode(data) // It is ours.
	return &jsonrpc.Error{Code: int64(code), Message: message, Data: text}
}

func resultOf(outcome toolbox.Outcome) (_ *sdk.CallToolResult, err error) {
	result, body := &sdk.CallToolResult{Meta: sdk.Meta{}}, outcome.Result
	switch {
	case outcome.Challenge != nil:
		body, err = capabilities.Encode(outcome.Challenge)
	case body == nil:
		body, err = capabilities.Encode(outcome.Trouble())
	}
	// A call that is only slow has not failed, but a check or a payment with no answer yet must not pass for one.
	slow := outcome.Result == nil && outcome.Refusal == nil && !outcome.Check && outcome.Invocation.Billing.PaymentID == ""
	result.IsError = outcome.Result == nil && !slow
	result.StructuredContent, result.Content = body, []sdk.Content{&sdk.TextContent{Text: string(body)}}
	if outcome.Signature != nil {
		result.Meta["pg1/signature"] = outcome.Signature
	}
	if outcome.Receipt != nil {
		result.Meta["x402/payment-response"] = outcome.Receipt
	}
	if outcome.Quote != nil {
		result.Meta["agentpay/quote"] = outcome.Quote
	}
	if outcome.Invocation != nil {
		result.Meta["agentpay/invocation"] = outcome.Summary()
	}
	return result, err
}
