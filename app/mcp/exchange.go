package mcp

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/agentpay/agentpay/app/toolbox"
)

type exchangeKey struct{}

// exchange is one HTTP request. The SDK runs a tool apart from the reply, so this carries the tool's headers and status to it.
type exchange struct {
	http.ResponseWriter
	ctx     context.Context
	visitor toolbox.Visitor
	// tool is the name that the client called.
	tool string

	mu     sync.Mutex
	header http.Header
	status int
	begun  bool
	// refusal is set if the SDK has refused the request in plain text, which is kept back to be sent as JSON-RPC.
	refusal *strings.Builder
}

// set leaves the status to the SDK if it is zero. It has no effect once progress has been reported.
func (e *exchange) set(status int, header http.Header) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.status, e.header = status, header
}

func (e *exchange) WriteHeader(status int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.begun && strings.HasPrefix(e.Header().Get("Content-Type"), "text/plain") {
		e.refusal = &strings.Builder{}
	} else if !e.begun {
		maps.Copy(e.Header(), e.header)
		e.ResponseWriter.WriteHeader(cmp.Or(e.status, status))
	}
	e.begun = true
}

func (e *exchange) Write(text []byte) (int, error) {
	if e.WriteHeader(http.StatusOK); e.refusal != nil {
		return e.refusal.Write(text)
	}
	return e.ResponseWriter.Write(text)
}

func (e *exchange) Flush() {
	e.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(e.ResponseWriter).Flush() // It fails only if the caller has gone.
}
