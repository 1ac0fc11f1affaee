package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/ids"
)

// Before revision 2026-07-28, a client that times out keeps its request open and sends notifications/cancelled with
// that request's id. Every client counts its ids from zero, so each is given a session id to tell them apart.
// Nothing is stored for it.
const sessionHeader = "Mcp-Session-Id"

// followCancellation returns the context to run a request's tool with, which ends if its client cancels it.
func (d *door) followCancellation(ctx context.Context, c echo.Context, request toolbox.RPC) (_ context.Context, stop func()) {
	session := c.Request().Header.Get(sessionHeader)
	nameOf := func(id json.RawMessage) string {
		return "mcp_" + ids.HashOf(fmt.Sprintf("%s %q %s", request.Key.ID, session, id))
	}
	var cancelled struct {
		RequestID json.RawMessage `json:"requestId"`
	}
	switch {
	case request.Key == nil: // Only a wallet's call can be left to a retry.
	case request.Method == "initialize":
		c.Response().Header().Set(sessionHeader, rand.Text())
	case session == "":
	case request.Method == "tools/call":
		return d.Invocations.UntilHangUp(ctx, nameOf(request.ID))
	case request.Method == "notifications/cancelled" && capabilities.Decode(request.Params, &cancelled) == nil:
		d.Invocations.HangUp(ctx, nameOf(cancelled.RequestID))
	}
	return ctx, func() {}
}
