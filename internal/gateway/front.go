package gateway

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentpay/agentpay/app/api"
	"github.com/agentpay/agentpay/internal/chores"
)

const (
	headerTimeMax  = 10 * time.Second
	readTimeMax    = time.Minute
	writeTimeMax   = 3 * time.Minute
	idleTimeMax    = 2 * time.Minute
	headerBytesMax = 64 << 10
	readyTimeMax   = 2 * time.Second
	// requestsMax bounds the requests in hand, most of which only wait for a call to end.
	requestsMax = 16_384
	// lastReplyTimeMax is how long a shutdown waits for replies that are already being written.
	lastReplyTimeMax = 5 * time.Second
	// idlePollEvery is how often a shutdown looks whether the last request has been answered.
	idlePollEvery = 10 * time.Millisecond
)

// front is the listening socket. It answers health checks from the first moment, and requests only between
// open and refuseNew. The methods that stop it do nothing on a nil front.
type front struct {
	server   *http.Server
	behind   atomic.Pointer[behind]
	requests atomic.Int64
}

type behind struct {
	ready  func(context.Context) error
	routes http.Handler
}

func (s *Server) listen(ctx context.Context) error {
	address := s.options.Settings.Listen.Value
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("listen on %s (choose another address with --listen): %w", address, err)
	}
	bound := *listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	s.LocalURL = "http://" + bound.String()
	s.URL = cmp.Or(strings.TrimRight(s.options.Settings.PublicURL.Value, "/"), s.LocalURL)

	s.front = &front{}
	s.front.server = s.newHTTPServer(s.front)
	go func() { _ = s.front.server.Serve(listener) }() // It retries a failed accept, and returns only when closed.
	s.onClose(s.front.server.Close)
	return nil
}

// open starts passing requests to routes, which is nil in a worker.
func (f *front) open(ready func(context.Context) error, routes http.Handler) {
	f.behind.Store(&behind{ready, routes})
}

func (f *front) refuseNew() {
	if f != nil {
		f.behind.Store(nil)
		f.server.SetKeepAlivesEnabled(false)
	}
}

func (f *front) finish(ctx context.Context) error {
	if f == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lastReplyTimeMax)
	defer cancel()
	if err := f.server.Shutdown(ctx); ctx.Err() == nil {
		return err
	}
	return f.server.Close()
}

// awaitIdle returns once no request is in hand, or when ctx ends.
func (f *front) awaitIdle(ctx context.Context) {
	for f != nil && f.requests.Load() > 0 {
		if !chores.Pause(ctx, idlePollEvery) {
			return
		}
	}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A request is counted before it is let in, so that a shutdown cannot miss it.
	inHand := f.requests.Add(1)
	defer f.requests.Add(-1)
	switch behind := f.behind.Load(); {
	case r.URL.Path == "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case behind == nil:
		api.Unavailable(w, "the gateway is starting or stopping: send the same request again shortly")
	case r.URL.Path == "/readyz":
		if err := behind.ready(r.Context()); err != nil {
			api.Unavailable(w, err.Error())
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	case behind.routes == nil:
		http.Error(w, "this process is a worker, and serves only /healthz and /readyz", http.StatusNotFound)
	case inHand > requestsMax:
		api.Unavailable(w, "the gateway is overloaded: send the same request again shortly")
	default:
		behind.routes.ServeHTTP(w, r)
	}
}
