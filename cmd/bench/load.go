package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	chatRequest = `{"endpoint":"llm.chat.v1","input":{"model":"instant","messages":[{"role":"user","content":"Say hello"}],"max_tokens":64}}`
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
	client := &http.Client{Timeout: callTimeMax, Transport: &http.Transport{MaxIdleConnsPerHost: b.Clients}}
	defer client.CloseIdleConnections()
	from := time.Now().Add(b.Warmup)
	until := from.Add(b.Duration)

	var calls atomic.Int64
	latencies := make([][]time.Duration, b.Clients)
	clients, ctx := errgroup.WithContext(ctx)
	for i := range b.Clients {
		clients.Go(func() error {
			for began := time.Now(); began.Before(until); began = time.Now() {
				number := calls.Add(1)
				if err := buy(ctx, client, url, keys[number%int64(len(keys))], number); err != nil {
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

func buy(ctx context.Context, client *http.Client, url, key string, number int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/agent/v1/invocations", strings.NewReader(chatRequest))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + key}, "Idempotency-Key": {strconv.FormatInt(number, 10)},
		"Prefer": {"wait=30"}, "Content-Type": {"application/json"},
	}
	response, err := client.Do(request)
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
