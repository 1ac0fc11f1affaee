package main

import (
	"bufio"
	"bytes"
	"context"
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
	chatRequest   = `{"endpoint":"llm.chat.v1","input":{"model":"instant","messages":[{"role":"user","content":"Say hello"}],"max_tokens":64}}`
	requestFormat = "POST /agent/v1/invocations HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %d\r\n" +
		"Prefer: wait=30\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	callTimeMax = time.Minute
)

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
func (b benchmark) load(ctx context.Context, url string, keys []string) (result, error) {
	from := time.Now().Add(b.Warmup)
	until := from.Add(b.Duration)

	var calls atomic.Int64
	latencies := make([][]time.Duration, b.Clients)
	clients, ctx := errgroup.WithContext(ctx)
	for i := range b.Clients {
		clients.Go(func() error {
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))
			if err != nil {
				return err
			}
			defer func() { _ = socket.Close() }()
			client := connection{socket, bufio.NewReader(socket)}
			for began := time.Now(); began.Before(until) && ctx.Err() == nil; began = time.Now() {
				number := calls.Add(1)
				if err := client.buy(keys[number%int64(len(keys))], number); err != nil {
					return err
				}
				if ended := time.Now(); ended.After(from) && ended.Before(until) {
					latencies[i] = append(latencies[i], ended.Sub(began))
				}
			}
			return nil
		})
	}
	if err := clients.Wait(); err != nil {
		return result{}, err
	}
	measured := slices.Concat(latencies...)
	if len(measured) == 0 {
		return result{}, fmt.Errorf("no call ended within %s: give a longer --duration", b.Duration)
	}
	slices.Sort(measured)
	return result{served: calls.Load(), rate: float64(len(measured)) / b.Duration.Seconds(), latencies: measured}, nil
}

// connection is one client's socket. It is as lean as pgbench's, because the clients share the gateway's cores.
type connection struct {
	net.Conn
	replies *bufio.Reader
}

func (c connection) buy(key string, number int64) error {
	if err := c.SetDeadline(time.Now().Add(callTimeMax)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(c, requestFormat, key, number, len(chatRequest), chatRequest); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(body, []byte(`"status":"settled"`))) {
		err = fmt.Errorf("a call answered HTTP %d: %s", response.StatusCode, body)
	}
	return err
}
