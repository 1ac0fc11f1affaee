package threat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// DefaultTimeout is how long one source may take.
	DefaultTimeout = 5 * time.Second
	cachedMax      = 10_000
	forEver        = 100 * 365 * day
	day            = 24 * time.Hour
)

// Checker runs the checks. It is safe for concurrent use once its fields are set.
type Checker struct {
	Sources
	Keys    Keys
	Now     func(context.Context) (time.Time, error)
	Timeout time.Duration
	// Scores adds EPSS to CVE results, and FeedPaid puts a price on the feed.
	Scores, FeedPaid bool
	// Version and KeysURL go in signatures.
	Version, KeysURL string
	Log              *slog.Logger

	once  sync.Once
	cache *lru.Cache[string, cached]
}

// inquiry is one call's view of the checker. For a fixture it has made-up sources and no cache.
type inquiry struct {
	*Checker
	Sources
	now                  time.Time
	requestID, accountID string
	visitor              Visitor
	fixture              bool
}

func (c *Checker) inquire(ctx context.Context, fixture bool) (q *inquiry, err error) {
	q = &inquiry{Checker: c, Sources: c.Sources, fixture: fixture}
	if q.now, err = c.Now(ctx); fixture {
		q.Sources = fixtureSources(q.now)
	}
	return q, err
}

// source is a label for callers, which never names a vendor, and the setting that the operator would look at.
type source struct {
	label, setting string
	// patience multiplies the timeout.
	patience time.Duration
}

func fromSetting(label, name string) source { return source{label, "threat.sources." + name, 1} }

// sourceRateLimited is the reason of a refusal that waiting cures.
const sourceRateLimited = "source_rate_limited"

var errStale = errors.New("the list is out of date")

// consult runs a look-up under its time limit, and records how it went. The look-up says how old its data is.
func (q *inquiry) consult(ctx context.Context, into *Findings, from source, look func(context.Context) (asOf time.Time, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, q.Timeout*from.patience)
	defer cancel()
	asOf, err := look(ctx)
	check := Check{Source: from.label, Result: resultError, CheckedAt: *stamp(q.now), DataAsOf: stamp(asOf)}
	switch {
	case err == nil:
		check.Result = resultOK
	case errors.Is(err, ErrUnconfigured):
		check.Result, check.Detail = resultSkipped, "it is not configured: the operator must set "+cmp.Or(from.setting, "it in threat.sources")
	case errors.Is(err, ErrLoading):
		check.Result, check.Detail = resultTimeout, "it is being loaded for the first time"
	case errors.Is(err, ErrBusy):
		check.RateLimited, check.Detail = true, "its rate limit is used up for the next 30 seconds"
	case errors.Is(err, errStale):
		check.Detail = "it has not been refreshed for days: the operator should check " + from.setting
	case errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		check.Result, check.Detail = resultTimeout, "it did not answer in time"
	case from.setting == "":
		check.Detail = "it could not be read"
	default:
		check.Detail = "it could not be read: if that lasts, the operator should check " + from.setting
	}
	if q.fixture {
		check.Source = "fixture"
	} else if check.Result != resultOK && check.Result != resultSkipped && from.setting != "" {
		q.Log.Warn("a threat source failed", "setting", from.setting, "request", q.requestID, "error", err)
		check.failure = fmt.Errorf("%s could not be read: %w", from.setting, err)
	}
	into.Checks = append(into.Checks, check)
	return err
}

// unavailable is the error of a check whose last source failed, and which has no answer without it.
func unavailable(from source, failed Findings) error {
	last, advice := failed.Checks[len(failed.Checks)-1], "Try again later"
	if last.Result == resultSkipped {
		advice = "Until then, trying again will not help"
	}
	refused := refusal.New(refusal.UpstreamUnavailable,
		"the status is unknown and nothing was charged, because of the source %q: %s. %s", from.label, last.Detail, advice)
	if last.RateLimited {
		return refused.With("reason", sourceRateLimited)
	}
	return refused
}

// listed looks keys up in a list. A stale list still gives its matches and no error, though its check has failed.
func listed[Value any](ctx context.Context, q *inquiry, into *Findings, from source, list string, keys ...string) (found map[string]Value, edition Edition, err error) {
	err = q.consult(ctx, into, from, func(ctx context.Context) (time.Time, error) {
		var err error
		if found, edition, err = entries[Value](ctx, q, list, keys...); err == nil && edition.Stale {
			err = errStale
		}
		return cmp.Or(edition.Published, edition.SyncedAt), err
	})
	if errors.Is(err, errStale) {
		err = nil
	}
	return found, edition, err
}

func entries[Value any](ctx context.Context, q *inquiry, list string, keys ...string) (map[string]Value, Edition, error) {
	raw, edition, err := q.Lists.Find(ctx, list, keys...)
	found := map[string]Value{}
	for key, text := range raw {
		var value Value
		err = errors.Join(err, json.Unmarshal(text, &value))
		found[key] = value
	}
	return found, edition, err
}

type cached struct {
	value     any
	at, until time.Time
}

// remember gives a recent answer, with when it was fetched, or else fetches one. Failures are never kept.
func remember[Value any](q *inquiry, key string, life func(Value) time.Duration, fetch func() (Value, error)) (value Value, fetchedAt time.Time, err error) {
	if value, fetchedAt = recall[Value](q, key); !fetchedAt.IsZero() {
		return value, fetchedAt, nil
	}
	if value, err = fetch(); err == nil {
		keep(q, key, value, life(value))
	}
	return value, time.Time{}, err
}

func lasting[Value any](life time.Duration) func(Value) time.Duration {
	return func(Value) time.Duration { return life }
}

func recall[Value any](q *inquiry, key string) (value Value, fetchedAt time.Time) {
	if kept, found := q.memory().Get(fmt.Sprintf("%T %s", value, key)); found && !q.fixture && q.now.Before(kept.until) {
		return kept.value.(Value), kept.at
	}
	return value, time.Time{}
}

func keep[Value any](q *inquiry, key string, value Value, life time.Duration) {
	if !q.fixture && life > 0 {
		q.memory().Add(fmt.Sprintf("%T %s", value, key), cached{value, q.now, q.now.Add(life)})
	}
}

func (c *Checker) memory() *lru.Cache[string, cached] {
	c.once.Do(func() { c.cache, _ = lru.New[string, cached](cachedMax) }) // It fails only on a size below 1.
	return c.cache
}

func (q *inquiry) daysSince(moment time.Time) int { return int(max(q.now.Sub(moment), 0) / day) }

// Together runs parts of a check at once. A panic in one is raised in the caller, which has someone to recover it.
func Together(parts ...func()) {
	var running sync.WaitGroup
	panics := make([]any, len(parts))
	for i, part := range parts {
		running.Go(func() {
			defer func() { panics[i] = recover() }()
			part()
		})
	}
	running.Wait()
	for _, cause := range panics {
		if cause != nil {
			panic(cause)
		}
	}
}
