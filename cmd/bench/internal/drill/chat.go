package drill

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentpay/agentpay/cmd/bench/internal/drill/check"
	"github.com/agentpay/agentpay/internal/chores"
)

const (
	chatPath = "/v1/chat/completions"
	// A client times out after chatTimeout, and gives each later try twice as long, so that a busy machine gets there.
	chatTimeout = 2 * time.Second
	// An impatient client asks for a slow answer, and times out before it comes.
	impatientPercent = 10
	impatientTimeout = slowTime / 2
)

// chatter is a client of /v1. Like OpenAI's own it sends no idempotency key, and repeats a request that failed.
type chatter struct {
	action
	key  *key
	body string

	// listening are the tries whose connections are still open.
	listening sync.WaitGroup
	mu        sync.Mutex
	told      check.Chat
	// answered means that an answer came before its try was hung up on. A real client sees no other, and retries.
	answered bool
}

// completion has the fields of an answer and of an error that the drill reads.
type completion struct {
	Usage struct {
		ID      string `json:"invocation_id"`
		Billing bill
	}
	Error struct {
		Code, Reason string
		ID           string `json:"invocation_id"`
	}
}

// chat returns after the first try, and leaves any others to go on beside the clients.
func (a action) chat(ctx context.Context) {
	c := &chatter{action: a, key: a.chooseKey()}
	c.told = check.Chat{Name: fmt.Sprint("call-", a.number), Key: c.key.id}
	content, timeout := c.told.Name, chatTimeout
	if a.chance(impatientPercent) {
		content, timeout = content+slowWord, impatientTimeout
	}
	c.body = fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}],"max_tokens":%d}`,
		wideModel, content, completionTokensMax)

	c.try(ctx, 0, timeout)
	a.aside(ctx, func(ctx context.Context) error {
		for retries := 1; !c.ended() && chores.Pause(ctx, retryPause); retries++ {
			c.record.note(chatRetried)
			if timedOut := c.try(ctx, retries, timeout); timedOut {
				timeout = min(2*timeout, tryTimeMax)
			}
		}
		c.listening.Wait()
		c.conclude()
		return nil
	})
}

func (c *chatter) ended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered || c.told.Refusal != ""
}

// try sends the request once, and returns when it is answered or has been hung up on.
func (c *chatter) try(ctx context.Context, retries int, timeout time.Duration) (timedOut bool) {
	line, err := c.send(ctx, retries)
	if err != nil {
		return false
	}
	heard := make(chan struct{})
	c.listening.Go(func() {
		defer close(heard)
		defer line.end()
		c.listen(line)
	})
	select {
	case <-heard:
		return false
	case <-line.hungUp:
		return false
	case <-time.After(timeout):
		c.record.note(chatTimedOut)
		_ = line.Close() // The gateway may have closed it already.
		return true
	}
}

func (c *chatter) send(ctx context.Context, retries int) (*chatLine, error) {
	url := c.caller.nextURL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+chatPath, strings.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+c.key.secret)
	request.Header.Set("X-Stainless-Retry-Count", strconv.Itoa(retries))
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", request.URL.Host)
	if err != nil {
		return nil, err
	}
	line := newChatLine(socket.(*net.TCPConn), &c.caller.open)
	if err := cmp.Or(line.SetDeadline(time.Now().Add(answerTimeMax)), request.Write(line)); err != nil {
		line.end()
		return nil, err
	}
	return line, nil
}

func (c *chatter) listen(line *chatLine) {
	response, err := http.ReadResponse(bufio.NewReader(line), nil)
	if err != nil {
		return
	}
	defer func() { _ = response.Body.Close() }()
	var got completion
	body, err := io.ReadAll(io.LimitReader(response.Body, bodyBytesMax))
	if err != nil || json.Unmarshal(body, &got) != nil {
		return
	}
	status := response.StatusCode
	retryable := status >= http.StatusInternalServerError || status == http.StatusRequestTimeout

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case status == http.StatusOK:
		c.answered = c.answered || !line.isHungUp()
		c.told.Received = append(c.told.Received, check.Answer{
			ID: got.Usage.ID, Reply: string(replyMark.Find(body)),
			Reserved: millionths(got.Usage.Billing.Reserved), Charged: millionths(got.Usage.Billing.Charged),
		})
	case line.isHungUp():
		// A client that has left learns nothing from an error.
	case retryable && response.Header.Get("X-Should-Retry") != "false":
		c.told.Named = append(c.told.Named, got.Error.ID)
	default:
		c.told.Named = append(c.told.Named, got.Error.ID)
		c.told.Refusal = cmp.Or(got.Error.Reason, got.Error.Code, fmt.Sprint("HTTP ", status))
	}
}

func (c *chatter) conclude() {
	c.record.with(func(seen *check.Evidence) { seen.Chats = append(seen.Chats, c.told) })
	if len(c.told.Received) > 0 {
		c.record.note(acknowledged)
		c.record.note(chatAnswered)
	}
	for _, answer := range c.told.Received {
		if answer.ID != c.told.Received[0].ID {
			c.record.note(chatCrossed)
		}
	}
	if outcomeEvents[c.told.Refusal] == dailyLimitMet {
		c.tenant.moveOn(c.key)
	}
}
