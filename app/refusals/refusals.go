// Package refusals keeps the requests that were answered with an error, so that a request id can be looked up.
// Noting one only appends to a bounded buffer, which is written in one transaction every FlushEvery. Under a flood
// the excess is dropped, and strangers cannot crowd out the holders of keys.
package refusals

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/agentpay/agentpay/internal/clip"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	// FlushEvery is how often a process writes what it has noted.
	FlushEvery = 2 * time.Second
	// Retention is how long a refusal is kept, unless newer ones push it out.
	Retention = 7 * 24 * time.Hour

	// One flush takes at most this many from each key or Playground, as many from all strangers together,
	// and bufferedMax in all.
	perSenderMax, bufferedMax = 100, 1000
	// The table keeps this many of each account's, and of those that have no account.
	perAccountMax, withNoAccountMax = 1000, 10_000

	messageRunesMax = 500
)

// secrets finds a key, token or session that a message quotes from its request.
var secrets = regexp.MustCompile(`(ag[kms]_)[0-9A-Za-z]{12,}`)

// Entry is a refusal as a door sees it.
type Entry struct {
	RequestID, Route, Code, Message string
	// Secret is the key that came with the request, if any. Only its hash is kept, until the flush finds its account.
	Secret string
	// KnownKey means that the secret is known to be a key's, which earns it a share of the buffer.
	KnownKey bool
	// AccountID and KeyID stand in for Secret when a person acted for the account. KeyID may be empty.
	AccountID, KeyID string
}

type buffered struct{ id, requestID, route, code, message, secretHash, accountID, keyID string }

// Log is safe for concurrent use once DB is set.
type Log struct {
	DB *database.DB

	mu       sync.Mutex
	buffer   []buffered
	bySender map[string]int
	// flushing makes a reader wait for a flush that is under way, so that it finds what was in it.
	flushing sync.Mutex
}

// Note remembers a refusal, or drops it if its sender has used up their share. It never waits for the database.
func (l *Log) Note(entry Entry) {
	hash, sender := ids.HashOf(entry.Secret), "strangers"
	if entry.KnownKey {
		sender = hash
	} else if entry.AccountID != "" {
		sender = entry.AccountID
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.buffer) >= bufferedMax || l.bySender[sender] >= perSenderMax {
		return
	}
	if l.bySender == nil {
		l.bySender = map[string]int{}
	}
	l.bySender[sender]++
	message := clip.Runes(entry.Message, messageRunesMax)
	l.buffer = append(l.buffer, buffered{
		ids.New("ref"), entry.RequestID, entry.Route, entry.Code, message, hash, entry.AccountID, entry.KeyID,
	})
}

func (l *Log) take() []buffered {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.buffer
	l.buffer, l.bySender = nil, nil
	return taken
}

// Flush writes what has been noted, and trims each account that gained rows. If it fails, those refusals are lost.
func (l *Log) Flush(ctx context.Context) error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	var rowIDs, requestIDs, routes, codes, messages, hashes, accountIDs, keyIDs []string
	for _, each := range l.take() {
		rowIDs = append(rowIDs, each.id)
		requestIDs = append(requestIDs, each.requestID)
		routes = append(routes, strictjson.StorableText(each.route))
		codes = append(codes, each.code)
		messages = append(messages, strictjson.StorableText(secrets.ReplaceAllString(each.message, "${1}…")))
		hashes = append(hashes, each.secretHash)
		accountIDs = append(accountIDs, each.accountID)
		keyIDs = append(keyIDs, each.keyID)
	}
	if len(requestIDs) == 0 {
		return nil
	}
	err := l.DB.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
		// Processes take turns, or two that trim the same accounts could deadlock.
		tx.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('refusals', 0))`)
		tx.Queue(`
			INSERT INTO refusals
			SELECT noted.id, request_id, coalesce(account_id, named_account), coalesce(agent_keys.id, named_key),
				route, code, message, (SELECT agentpay_now())
			FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[])
				noted (id, request_id, route, code, message, hash, named_account, named_key)
			LEFT JOIN agent_keys ON secret_hash = hash`,
			rowIDs, requestIDs, routes, codes, messages, hashes, accountIDs, keyIDs)
		tx.Queue(`
			WITH cuts AS MATERIALIZED (
				SELECT grown.account_id, (
					SELECT id FROM refusals WHERE account_id = grown.account_id ORDER BY id DESC
					OFFSET CASE grown.account_id WHEN '' THEN $3::integer ELSE $2::integer END LIMIT 1) AS last
				FROM (SELECT DISTINCT account_id FROM refusals WHERE id = ANY($1::text[])) grown)
			DELETE FROM refusals USING cuts WHERE refusals.account_id = cuts.account_id AND id <= last`,
			rowIDs, perAccountMax, withNoAccountMax)
		return nil
	})
	if err != nil {
		return fmt.Errorf("keep %d refusal(s): %w", len(requestIDs), err)
	}
	return nil
}

// Prune forgets the refusals that are older than Retention.
func (l *Log) Prune(ctx context.Context) error {
	const prune = `DELETE FROM refusals WHERE created_at <= (SELECT agentpay_now()) - CAST(? AS interval)`
	return l.DB.ORM(ctx).Exec(prune, Retention).Error
}
