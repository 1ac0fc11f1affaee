package feeds

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
)

const (
	// periodMax is the longest that NVD takes. Periods overlap, since a change can show there late.
	periodMax, overlap = 119 * 24 * time.Hour, 2 * time.Hour
	pagesMax           = 2000
	pageTimeMax        = 5 * time.Minute
)

// cursor is the next page to read. With a zero From it is a page of all records, and with a zero To a period has ended.
type cursor struct {
	Origin   string
	From, To time.Time
	Start    int
}

// catchUp reads every record the first time, and after that what has changed. It goes on where a failed sync stopped.
func (j *job) catchUp(ctx context.Context) error {
	var stored string
	var at cursor
	if err := j.db.ORM(ctx).Raw(`SELECT coalesce(cursor::text, '{}') FROM feeds WHERE name = ?`, j.feed.Name).Scan(&stored).Error; err != nil {
		return err
	}
	if json.Unmarshal([]byte(stored), &at) != nil || at.Origin != j.feed.origin() {
		at = cursor{Origin: j.feed.origin()}
	}
	for range pagesMax {
		if at.To.IsZero() {
			if at.To = j.before.Now; !at.From.IsZero() && at.To.Sub(at.From) > periodMax {
				at.To = at.From.Add(periodMax)
			}
		}
		read, total, err := j.readPage(ctx, at)
		if err != nil {
			return err
		}
		at.Start += read
		j.Progress(fmt.Sprintf("read %d of %d", at.Start, total))
		caughtUp := at.Start >= total && !at.To.Before(j.before.Now)
		if at.Start >= total {
			at = cursor{Origin: at.Origin, From: at.To.Add(-overlap)}
		}
		text, _ := json.Marshal(at) // It is ours.
		if err := j.set(ctx, `cursor = ?::json`, string(text)); err != nil {
			return err
		}
		if caughtUp {
			return j.set(ctx, `origin = tried_origin, synced_at = agentpay_now(), entries = (SELECT count(*) FROM indicators WHERE source = ?)`, j.feed.Name)
		}
	}
	return fmt.Errorf("it has not ended after %d pages", pagesMax)
}

func (j *job) readPage(ctx context.Context, at cursor) (read, total int, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeMax)
	defer cancel()
	records, total, err := j.feed.Changed(ctx, at.From, at.To, at.Start)
	if err != nil || total == 0 && at.From.IsZero() {
		return 0, 0, cmp.Or(err, errors.New("it has no records"))
	}
	rows := map[string]map[string]any{}
	for _, record := range records {
		if threat.CleanCVE(record.ID) != record.ID || record.Published.IsZero() {
			return 0, 0, errors.New("a record has no id or no date")
		}
		rows[record.ID] = map[string]any{"first": record.Published, "last": cmp.Or(record.Modified, record.Published), "gone": record.State == threat.Rejected}
	}
	text, err := json.Marshal(rows)
	if err != nil {
		return 0, 0, err
	}
	return len(records), total, j.db.ORM(ctx).Exec(`
		WITH page AS (SELECT key, first, greatest(first, last) AS last, gone
			FROM json_each(CAST(@page AS json)), json_to_record(value) AS fields (first timestamptz, last timestamptz, gone boolean)),
			rejected AS (DELETE FROM indicators WHERE source = @source AND value IN (SELECT key FROM page WHERE gone))
		INSERT INTO indicators SELECT key, @source, @type, '', @confidence, first, last FROM page WHERE NOT gone
		ON CONFLICT (value, source) DO UPDATE SET last_seen = excluded.last_seen`,
		map[string]any{"page": string(text), "source": j.feed.Name, "type": threat.TypeCVE, "confidence": threat.DefaultConfidence}).Error
}
