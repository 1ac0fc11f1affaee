package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	chatFormat    = `{"endpoint":"llm.chat.v1","input":{"model":%q,"messages":[{"role":"user","content":"Say hello"}],"max_tokens":64}}`
	requestFormat = "POST /agent/v1/invocations HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %016x\r\n" +
		"Prefer: wait=%d\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	// scatter spreads the idempotency keys over their index, as a client's random ones would be. It is odd, so none repeats.
	scatter     = 0x9e3779b97f4a7c15
	waitSec     = 60
	callTimeMax = 2 * time.Minute
	// exchangeTimeMax is what OpenAI's clients give a request.
	exchangeTimeMax = 10 * time.Minute
)

var instantChat, slowChat = fmt.Sprintf(chatFormat, "instant"), fmt.Sprintf(chatFormat, "slow")

type result struct {
	// served includes the warm-up; rate and latencies do not.
	served    int64
	rate      float64
	latencies []time.Duration
}

func (r result) percentile(rank int) (milliseconds float64) {
	return r.latencies[(len(r.latencies)-1)*rank/100].Seconds() * 1000
}

// load keeps each client in one call after another, taking the keys in turn. Any call that is not paid for ends it.
func (r *rig) load(ctx context.Context, clients int, keys []string) (result, error) {
	from := time.Now().Add(r.Warmup)
	until := from.Add(r.Duration)

	var calls atomic.Int64
	latencies := make([][]time.Duration, clients)
	err := r.connect(ctx, clients, func(ctx context.Context, i int, client connection) error {
		for began := time.Now(); began.Before(until) && ctx.Err() == nil; began = time.Now() {
			if err := client.buy(keys[calls.Add(1)%int64(len(keys))], instantChat); err != nil {
				return err
			}
			if ended := time.Now(); ended.After(from) && ended.Before(until) {
				latencies[i] = append(latencies[i], ended.Sub(began))
			}
		}
		return ctx.Err()
	})
	measured := slices.Sorted(slices.Values(slices.Concat(latencies...)))
	if err == nil && len(measured) == 0 {
		err = fmt.Errorf("no call ended within %s: give a longer --duration", r.Duration)
	}
	return result{served: calls.Load(), rate: float64(len(measured)) / r.Duration.Seconds(), latencies: measured}, err
}

// connect runs clients side by side, each on its own connection, until all have returned.
func (r *rig) connect(ctx context.Context, count int, client func(context.Context, int, connection) error) error {
	clients, ctx := errgroup.WithContext(ctx)
	for i := range count {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(r.servers[0].URL, "http://"))
		clients.Go(func() error {
			if err != nil {
				return err
			}
			defer func() { _ = socket.Close() }()
			return client(ctx, i, connection{socket, bufio.NewReader(socket), r})
		})
	}
	return clients.Wait()
}

// connection is one client's socket. It is as lean as pgbench's, because the clients share the gateway's cores.
type connection struct {
	net.Conn
	replies *bufio.Reader
	rig     *rig
}

// errShed is the answer to overload: 429 or 503, with Retry-After.
var errShed = errors.New("a call was refused for overload")

func (c connection) buy(key, request string) error {
	return c.send(key, request, c.rig.numbered.Add(1), waitSec)
}

// send makes or replays the call with this number. With no wait, it need only be accepted.
func (c connection) send(key, request string, number int64, waitSec int) error {
	if err := c.SetDeadline(time.Now().Add(callTimeMax)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(c, requestFormat, key, uint64(number)*scatter, waitSec, len(request), request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch body, err := io.ReadAll(response.Body); {
	case err != nil:
		return err
	case response.StatusCode == http.StatusAccepted && waitSec == 0:
		return nil
	case response.StatusCode == http.StatusOK && bytes.Contains(body, []byte(`"status":"settled"`)):
		c.rig.served.Add(1)
		return nil
	case slices.Contains([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}, response.StatusCode) && response.Header.Get("Retry-After") != "":
		return fmt.Errorf("%w: %s", errShed, body)
	default:
		return fmt.Errorf("a call answered HTTP %d: %s", response.StatusCode, body)
	}
}

func (c connection) get(key, path string) (status int, body []byte, err error) {
	return c.exchange(func(to io.Writer) error {
		_, err := fmt.Fprintf(to, "GET %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\n\r\n", path, key)
		return err
	})
}

// exchange sends the request that write writes, and reads its reply.
func (c connection) exchange(write func(io.Writer) error) (status int, body []byte, err error) {
	if err := c.SetDeadline(time.Now().Add(exchangeTimeMax)); err != nil {
		return 0, nil, err
	}
	if err := write(c); err != nil {
		return 0, nil, err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
