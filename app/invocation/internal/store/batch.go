package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/outbox"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// smallInputBytesMax is the largest input that a batch reads along with its call.
const smallInputBytesMax = 8 << 10

var (
	insertCalls = database.BulkInsert[Call]("invocations", callColumns, "")
	updateCalls = database.BulkUpdate[Call]("invocations", "id", progressColumns)
)

// Needs names the rows that one step reads. Only AccountID is always set.
type Needs struct {
	AccountID string
	// CallID names an existing call. Its key, wallet and provider come with it, and for a step that Starts it, a small input.
	CallID string
	Starts bool
	// Caller and Request name who asks for a new call, and any earlier call that it would repeat.
	Caller  *account.Caller
	Request Request
	// CountInFlight asks for the number of the caller's unfinished calls.
	CountInFlight bool
	// Awaited asks for the request that waits for the call with CallID.
	Awaited bool
	// TwinsOf is a request's hash. It asks for the calls that the caller's key made with that request, and whose
	// callers have gone. With LiveTwins it also asks for those whose callers seem to be there.
	TwinsOf   string
	LiveTwins bool
	// PaymentID names a payment to read under the lock, and WalletID a wallet besides the call's own.
	PaymentID, WalletID string
}

// Options say how a batch is loaded.
type Options struct {
	// LockAccounts is ledger.Lock or ledger.LockFree.
	LockAccounts func(*database.Tx, ...string) *ledger.Book
	// LockProviders locks the providers before deciding, so that the batch cannot fail with SlotsTaken.
	LockProviders bool
	// Process is the one that loads the batch. Another that has been silent for SilenceMax is taken for dead.
	Process    string
	SilenceMax time.Duration
}

// Request is what makes a call unique.
type Request struct{ Scope, IdempotencyKey string }

// Batch is the locked state that a group of steps decides on, and the changes that they make to it.
// Everything that a step reads here already includes the steps before it.
type Batch struct {
	*ledger.Book
	Events *outbox.Outbox

	calls    map[string]*Call
	requests map[Request]*Call
	keys     map[string]*account.Key
	usage    map[string]*Usage
	spend    map[spendID]*daySpend
	sums     map[spendID]money.Money
	slots    map[string]*Slots
	inFlight map[inFlightID]int
	tallies  map[tallyGroup]*tally
	payments map[string]Payment

	numbering numbering
	awaiting  awaiting

	inserted []*Call
	updated  map[string]*Call
	payloads []*Payload
}

// Load locks the steps' accounts, and reads what the steps need in two round trips, or three for child keys,
// long limits and full providers.
// Accounts are always locked before providers, so the two kinds cannot deadlock.
func Load(ctx context.Context, tx *database.Tx, options Options, needs []Needs) (*Batch, error) {
	b := &Batch{
		calls: map[string]*Call{}, requests: map[Request]*Call{}, keys: map[string]*account.Key{},
		usage: map[string]*Usage{}, spend: map[spendID]*daySpend{}, sums: map[spendID]money.Money{}, slots: map[string]*Slots{}, updated: map[string]*Call{},
		inFlight: map[inFlightID]int{}, tallies: map[tallyGroup]*tally{},
	}
	accounts := set{}
	for _, need := range needs {
		accounts[need.AccountID] = true
	}
	b.Book = options.LockAccounts(tx, accounts.list()...)
	b.readUsage(tx, accounts.list())
	b.Events = outbox.Open(tx, accounts.list()...)
	b.readCalls(tx, needs)
	b.readPayments(tx, needs)
	b.readAwaited(tx, needs)
	b.readTwins(tx, needs, options)
	b.readLastNumbers(tx, needs)
	if err := tx.Flush(ctx); err != nil {
		return nil, fmt.Errorf("lock accounts and read calls: %w", err)
	}
	b.readSurroundings(tx, needs, options)
	if err := tx.Flush(ctx); err != nil {
		return nil, fmt.Errorf("read keys, wallets and providers: %w", err)
	}
	b.readLines(tx)
	b.readTurns(tx, needs)
	if err := tx.Flush(ctx); err != nil {
		return nil, fmt.Errorf("read the keys' ancestors, sums and turns: %w", err)
	}
	return b, nil
}

func (b *Batch) readCalls(tx *database.Tx, needs []Needs) {
	var callIDs, scopes, idempotencyKeys []string
	var withInput []bool
	for _, need := range needs {
		if need.CallID != "" {
			callIDs, withInput = append(callIDs, need.CallID), append(withInput, need.Starts)
		}
		if need.Request.IdempotencyKey != "" {
			scopes, idempotencyKeys = append(scopes, need.Request.Scope), append(idempotencyKeys, need.Request.IdempotencyKey)
		}
	}
	if len(callIDs) > 0 {
		database.QueueRead(tx, b.keep, `
			SELECT `+callColumns+`,
				CASE WHEN with_input AND input_bytes <= $3 THEN (SELECT body FROM payloads WHERE payloads.id = input_id) END AS input
			FROM unnest($1::text[], $2::boolean[]) wanted (call_id, with_input) JOIN invocations ON id = call_id`,
			callIDs, withInput, smallInputBytesMax)
	}
	if len(scopes) > 0 {
		database.QueueRead(tx, b.keep, `
			SELECT `+callColumns+` FROM unnest($1::text[], $2::text[]) wanted (in_scope, with_key),
				LATERAL (SELECT * FROM invocations WHERE scope = in_scope AND idempotency_key = with_key LIMIT 1) earlier`,
			scopes, idempotencyKeys)
	}
}

func (b *Batch) readSurroundings(tx *database.Tx, needs []Needs, options Options) {
	keys, wallets, providers := set{}, set{}, set{}
	var days []spendID
	for _, need := range needs {
		call := b.calls[need.CallID]
		if need.WalletID != "" {
			wallets[need.WalletID] = true
		}
		switch {
		case !b.Locked(need.AccountID):
		case need.Caller != nil:
			keys[need.Caller.KeyID], wallets[need.Caller.WalletID] = true, true
			days = append(days, spendID{need.Caller.KeyID, Day(b.Now())})
		case call != nil:
			keys[call.KeyID], wallets[call.WalletID], providers[call.Provider] = true, true, true
			if len(call.Fallbacks) > 0 {
				// One step may move the call to its next provider, and a later one in this batch start it there.
				providers[call.Fallbacks[0]] = true
			}
			days = append(days, spendID{call.KeyID, Day(call.CreatedAt)})
		}
	}
	if len(keys) == 0 {
		return
	}
	b.Open(tx, wallets.list()...)
	b.readKeys(tx, keys.list())
	b.readSpend(tx, days)
	b.readInFlight(tx, needs)
	b.readSlots(tx, providers.list(), options.LockProviders)
}

// keep takes a call that was read. Steps that name one call must share one copy of it, which must keep the input.
func (b *Batch) keep(call *Call) {
	if b.calls[call.ID] == nil || call.Input != nil {
		b.index(call)
	}
}

func (b *Batch) index(call *Call) {
	b.calls[call.ID], b.requests[Request{call.Scope, call.IdempotencyKey}] = call, call
}

// Call returns a call that a step needs, or nil if there is none. Pass it to Update after changing it.
func (b *Batch) Call(id string) *Call { return b.calls[id] }

// Earlier returns the call already made for a request, or nil.
func (b *Batch) Earlier(request Request) *Call { return b.requests[request] }

// Insert adds a new call.
func (b *Batch) Insert(call *Call) {
	b.index(call)
	b.inserted = append(b.inserted, call)
	b.numbering.add(call)
	b.inFlight[inFlightID{b.keys[call.KeyID].Root(), call.Endpoint}]++
}

// Update marks a call's Progress as changed.
func (b *Batch) Update(call *Call) { b.updated[call.ID] = call }

// Attach writes a payload with the batch, unless it was stored beforehand.
func (b *Batch) Attach(payload Payload) {
	if payload.InBatch() {
		payload.CreatedAt = b.Now()
		b.payloads = append(b.payloads, &payload)
	}
}

// Write queues every change, one statement to a table.
func (b *Batch) Write(tx *database.Tx) {
	b.Book.Write(tx)
	b.Events.Write(tx)
	insertPayloads.Queue(tx, b.payloads)
	insertCalls.Queue(tx, b.inserted)
	updateCalls.Queue(tx, slices.Collect(maps.Values(b.updated)))
	insertTallies.Queue(tx, slices.Collect(maps.Values(b.tallies)))
	updateUsage.Queue(tx, changed(b.usage))
	upsertSpend.Queue(tx, changed(b.spend))
	insertNumbers.Queue(tx, b.numbering.added)
	upsertAwaited.Queue(tx, changed(b.awaiting.byCall))
	b.writeSlots(tx)
}

type set map[string]bool

func (s set) list() []string { return slices.Collect(maps.Keys(s)) }

// Day names the UTC day of a moment, as key_spend.period does.
func Day(moment time.Time) string { return moment.UTC().Format(time.DateOnly) }

// changed lists the values that a step has touched.
func changed[ID comparable, Row interface{ dirty() bool }](rows map[ID]Row) []Row {
	return slices.DeleteFunc(slices.Collect(maps.Values(rows)), func(row Row) bool { return !row.dirty() })
}
