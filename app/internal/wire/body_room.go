package wire

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/internal/quota"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// smallBodyBytes is read at once. The bound on requests in hand is bound enough for those.
	smallBodyBytes = 32 << 10
	// inHandBytesLeast is the least room for all accounts' bodies. It is more if one account may queue over half of it.
	inHandBytesLeast = 512 << 20
	// Parsing takes several times a body's size, so only so much is parsed at once: in all, and for one account.
	parsingBytesMax, accountParsingBytesMax = 48 << 20, 16 << 20
	// parsingTimeMax ends the turn of a request whose admission waits for something slow, such as a payment.
	parsingTimeMax = 5 * time.Second

	// foretoldBodyBytes is the size from which a query that may spare parsing the body is cheaper than parsing it.
	foretoldBodyBytes = 1 << 20
	inputRoomEvery    = 250 * time.Millisecond

	// roomWaitMax bounds each of a body's waits. After one it gets the server's usual times again.
	roomWaitMax               = 4 * time.Minute
	readTimeMax, replyTimeMax = time.Minute, 3 * time.Minute

	bodyHoldKey = "body hold"
)

// bodyRoom shares a process's memory for bodies among accounts. Callers with no key count as one account.
type bodyRoom struct {
	site Site
	// inHand is held from before a body is read until its request ends.
	// parsing is held from its last byte until its admission.
	inHand, parsing *quota.Pool

	mu sync.Mutex
	// unadmitted has each account's large bodies that are let in and not yet counted as its queued input.
	unadmitted map[string]int64
}

// bodyHold is what one request has taken from the room.
type bodyHold struct {
	*bodyRoom
	caller    account.Caller
	heldBytes int64
	// untilAdmission are given back once the request is admitted. Each may be called again.
	untilAdmission []func()
}

// BoundBodies returns the middleware that every route which reads a body needs.
func (s Site) BoundBodies() echo.MiddlewareFunc {
	share := s.Invocations.QueuedInputBytesMax()
	room := &bodyRoom{
		site:       s,
		inHand:     quota.New(max(inHandBytesLeast, 2*share), share),
		parsing:    quota.New(parsingBytesMax, accountParsingBytesMax),
		unadmitted: map[string]int64{},
	}
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			hold := &bodyHold{bodyRoom: room}
			c.Set(bodyHoldKey, hold)
			defer hold.release()
			return next(c)
		}
	}
}

// reserve waits until the caller's account has room for a body.
func (h *bodyHold) reserve(c echo.Context, size int64) error {
	ctx, cancel := context.WithTimeout(c.Request().Context(), roomWaitMax)
	defer cancel()
	if secret := Secret(c); secret != "" {
		h.caller, _ = h.site.Accounts.Identify(ctx, secret) // The door answers for a wrong key.
	}
	if !h.inHand.Take(ctx, h.caller.AccountID, size) {
		return noRoom()
	}
	h.heldBytes = size
	return nil
}

// awaitInputRoom waits while admission would refuse a large body for the inputs that its account has queued.
// A replay needs no room. If the database does not answer, admission is left to say so.
func (h *bodyHold) awaitInputRoom(c echo.Context, size int64) error {
	calls := h.site.Invocations
	if h.caller.AccountID == "" || size < foretoldBodyBytes || size > calls.QueuedInputBytesMax() {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), roomWaitMax)
	defer cancel()
	for first := true; ; first = false {
		coming := h.addUnadmitted(size)
		room, err := calls.InputRoom(ctx, h.caller)
		if err != nil && ctx.Err() == nil || err == nil && coming <= room {
			h.untilAdmission = append(h.untilAdmission, sync.OnceFunc(func() { h.addUnadmitted(-size) }))
			return nil
		}
		h.addUnadmitted(-size)
		if first && h.isReplay(ctx, c.Request().Header) {
			return nil
		}
		if !chores.Pause(ctx, inputRoomEvery) {
			return noRoom()
		}
	}
}

func (h *bodyHold) addUnadmitted(size int64) (total int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	total = h.unadmitted[h.caller.AccountID] + size
	h.unadmitted[h.caller.AccountID] = total
	if total == 0 {
		delete(h.unadmitted, h.caller.AccountID)
	}
	return total
}

func (h *bodyHold) isReplay(ctx context.Context, header http.Header) bool {
	key := header.Get(IdempotencyHeader)
	if h.site.Invocations.CheckIdempotencyKey(key) != nil {
		return false
	}
	id, _ := h.site.Invocations.MadeWith(ctx, h.caller, key) // After an error it waits like a new call.
	return id != ""
}

// awaitParsing gives back the room that a body turned out not to need, and waits for its turn to be parsed.
func (h *bodyHold) awaitParsing(c echo.Context, size int64) error {
	owner := h.caller.AccountID
	h.inHand.Give(owner, h.heldBytes-size)
	h.heldBytes = size

	ctx, cancel := context.WithTimeout(c.Request().Context(), roomWaitMax)
	defer cancel()
	if !h.parsing.Take(ctx, owner, size) {
		return noRoom()
	}
	restartTimeouts(c)
	// The body has been read, and a deadline on reading would now end the request while it waits for its call.
	_ = http.NewResponseController(c.Response()).SetReadDeadline(time.Time{})
	endTurn := sync.OnceFunc(func() { h.parsing.Give(owner, size) })
	timer := time.AfterFunc(parsingTimeMax, endTurn)
	h.untilAdmission = append(h.untilAdmission, endTurn, func() { timer.Stop() })
	c.SetRequest(c.Request().WithContext(invocation.AfterAdmission(c.Request().Context(), h.admitted)))
	return nil
}

func (h *bodyHold) admitted() {
	for _, giveBack := range h.untilAdmission {
		giveBack()
	}
}

func (h *bodyHold) release() {
	h.admitted()
	if h.heldBytes > 0 {
		h.inHand.Give(h.caller.AccountID, h.heldBytes)
	}
}

// restartTimeouts keeps the gateway's own wait from counting against the caller. Failing that, the first ones hold.
func restartTimeouts(c echo.Context) {
	control := http.NewResponseController(c.Response())
	_ = control.SetReadDeadline(time.Now().Add(readTimeMax))
	_ = control.SetWriteDeadline(time.Now().Add(replyTimeMax))
}

func noRoom() error {
	return refusal.New(refusal.RateLimited, "there was no room for this body within %.0f seconds, beside the inputs "+
		"that are in hand (limits.queued_input_bytes): let some calls finish, and send it again",
		roomWaitMax.Seconds()).
		With("reason", "queued_input_bytes")
}
