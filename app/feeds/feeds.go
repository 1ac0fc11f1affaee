// Package feeds keeps the threat lists in the database, where all processes share them. A feed is first loaded when
// something needs it, and then daily. A sync that fails leaves the last good copy in use.
package feeds

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/database"
)

const (
	refreshAfter = 24 * time.Hour
	staleAfter   = 72 * time.Hour
	// A failed sync is tried again sooner while there is no copy at all.
	retryAfter, retryEmptyAfter = 15 * time.Minute, time.Minute
	pollEvery                   = 50 * time.Millisecond
)

// Feed is a list, which has Load, or the CVE records, which have Changed. One with no Origin is switched off.
type Feed struct {
	Name, Title, Origin string
	Load                func(ctx context.Context, progress func(bytes int64)) (threat.List, error)
	Changed             func(ctx context.Context, from, to time.Time, start int) (records []threat.CVE, total int, err error)
}

func (f Feed) origin() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(f.Origin))) }

// Service is safe for concurrent use.
type Service struct {
	db    *database.DB
	feeds []Feed
	log   *slog.Logger

	life    context.Context
	stop    context.CancelFunc
	syncing sync.WaitGroup
}

// New returns a Service, which must be closed.
func New(db *database.DB, feeds []Feed, log *slog.Logger) *Service {
	life, stop := context.WithCancel(context.Background())
	return &Service{db: db, feeds: feeds, log: log, life: life, stop: stop}
}

// Close ends the syncs in progress.
func (s *Service) Close() error {
	s.stop()
	s.syncing.Wait()
	return nil
}

// State is a feed as its operator sees it.
type State struct {
	Name      string     `json:"name"`
	Title     string     `json:"title" gorm:"-"`
	Status    string     `json:"status" gorm:"-"`
	Entries   int64      `json:"entries"`
	Published *time.Time `json:"published,omitzero"`
	SyncedAt  *time.Time `json:"synced_at,omitzero"`
	TriedAt   *time.Time `json:"tried_at,omitzero"`
	Failure   string     `json:"failure,omitzero"`
	Syncing   bool       `json:"syncing"`

	Origin      string    `json:"-"`
	TriedOrigin string    `json:"-"`
	Now         time.Time `json:"-"`
	// Found is JSON of the entries that were asked for.
	Found string `json:"-"`
}

// Age is the time since the last good sync.
func (s State) Age() time.Duration { return s.Now.Sub(*cmp.Or(s.SyncedAt, &s.Now)) }

// read takes a feed's row and its entries in one statement, so that both are of one edition.
func (s *Service) read(ctx context.Context, feed Feed, keys []string) (state State, err error) {
	wanted, _ := json.Marshal(append([]string{}, keys...)) // Strings always encode.
	err = s.db.ORM(ctx).Raw(`
		SELECT feeds.*, now, leased_until > now AS syncing, (SELECT json_object_agg(key, value)::text FROM feed_entries
			WHERE edition = feeds.edition AND key = ANY (ARRAY(SELECT json_array_elements_text(?::json)))) AS found
		FROM agentpay_now() now LEFT JOIN feeds ON name = ?`, string(wanted), feed.Name).Scan(&state).Error
	if state.Name, state.Title = feed.Name, feed.Title; state.Origin != feed.origin() {
		state.Entries, state.Published, state.SyncedAt = 0, nil, nil
	}
	if state.TriedOrigin != feed.origin() {
		state.TriedAt, state.Failure = nil, ""
	}
	return state, err
}

func (s State) due() bool {
	wait := retryAfter
	if s.SyncedAt == nil {
		wait = retryEmptyAfter
	}
	return !s.Syncing && (s.SyncedAt == nil || s.Age() >= refreshAfter) && (s.Failure == "" || s.Now.Sub(*s.TriedAt) >= wait)
}

func (s *Service) feed(name string) Feed {
	if at := slices.IndexFunc(s.feeds, func(feed Feed) bool { return feed.Name == name }); at >= 0 {
		return s.feeds[at]
	}
	return Feed{}
}

// Find looks keys up in a list. If there is no copy yet, it starts the first sync and waits while ctx lets it.
func (s *Service) Find(ctx context.Context, name string, keys ...string) (found map[string]json.RawMessage, _ threat.Edition, _ error) {
	feed := s.feed(name)
	if feed.Origin == "" {
		return nil, threat.Edition{}, threat.ErrUnconfigured
	}
	for ticks := time.Tick(pollEvery); ; {
		state, err := s.read(ctx, feed, keys)
		switch {
		case err != nil:
			return nil, threat.Edition{}, err
		case state.SyncedAt != nil:
			edition := threat.Edition{Published: *cmp.Or(state.Published, &time.Time{}), SyncedAt: *state.SyncedAt, Stale: state.Age() > staleAfter}
			err = json.Unmarshal([]byte(cmp.Or(state.Found, "{}")), &found)
			return found, edition, err
		case state.due():
			s.start(ctx, feed, state)
		case !state.Syncing:
			return nil, threat.Edition{}, errors.New(state.Failure)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil, threat.Edition{}, threat.ErrLoading
		}
	}
}

// Loaded reports whether there is a copy of a feed, and starts nothing.
func (s *Service) Loaded(ctx context.Context, name string) bool {
	state, err := s.read(ctx, s.feed(name), nil)
	return err == nil && state.SyncedAt != nil
}

// Refresh starts a sync of each feed that is in use and due.
func (s *Service) Refresh(ctx context.Context) error {
	for _, feed := range s.feeds {
		state, err := s.read(ctx, feed, nil)
		if err != nil {
			return err
		}
		if feed.Origin != "" && cmp.Or(state.TriedAt, state.SyncedAt) != nil && state.due() {
			s.start(ctx, feed, state)
		}
	}
	return nil
}

// States lists every feed.
func (s *Service) States(ctx context.Context) (states []State, err error) {
	for _, feed := range s.feeds {
		state, err := s.read(ctx, feed, nil)
		switch {
		case err != nil:
			return nil, err
		case feed.Origin == "":
			state.Status = "off"
		case state.SyncedAt != nil && state.Age() > staleAfter:
			state.Status = "stale"
		case state.SyncedAt != nil:
			state.Status = "fresh"
		case state.Failure != "":
			state.Status = "failed"
		default:
			state.Status = "not_loaded"
		}
		states = append(states, state)
	}
	return states, nil
}
