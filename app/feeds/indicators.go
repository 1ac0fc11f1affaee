package feeds

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// Own is the source of what the operator vouches for as first-hand.
	Own = "own"

	waitingPerAccountMax, listedMax = 1000, 200
)

var (
	// Switchable sources are served only if the operator has confirmed that they may be resold. Own and NVD are by default.
	Switchable = []string{Own, threat.FeedCVEs, "blocklist_de", "scamsniffer", "other"}
	// Locked sources are never served, because their terms forbid it or are not known.
	Locked = []string{"abusech", "otx", "abuseipdb", "unattributed"}
)

// Indicators is the threat feed, and the submissions that wait to enter it.
type Indicators struct {
	*Service
	// Served are the sources that are switched on.
	Served []string
}

// Ready needs the CVE records only while they are served.
func (i Indicators) Ready(ctx context.Context) (threat.Edition, error) {
	if !slices.Contains(i.Served, threat.FeedCVEs) {
		return threat.Edition{}, nil
	}
	_, edition, err := i.Service.Find(ctx, threat.FeedCVEs)
	return edition, err
}

// Find returns every served record of some values.
func (i Indicators) Find(ctx context.Context, values []string) (records []threat.Indicator, err error) {
	err = i.db.ORM(ctx).Where("value IN ? AND source IN ?", values, i.Served).Order("source").Find(&records).Error
	return records, err
}

// Newest returns served records.
func (i Indicators) Newest(ctx context.Context, filter threat.IndicatorFilter) (records []threat.Indicator, err error) {
	query := i.db.ORM(ctx).Where(&threat.Indicator{Type: filter.Type}).Where("source IN ? AND last_seen >= ? AND confidence >= ?", i.Served, filter.Since, filter.ConfidenceMin)
	if filter.Type != "" && filter.Type != threat.TypeCVE || filter.ConfidenceMin > threat.DefaultConfidence {
		query = query.Where("source <> 'nvd'") // The condition of an index, which spares walking every CVE.
	}
	err = query.Order("last_seen DESC, value").Limit(filter.Limit).Find(&records).Error
	return records, err
}

// Submit queues an indicator for review.
func (i Indicators) Submit(ctx context.Context, submitted threat.Submission) (id string, duplicate bool, err error) {
	fresh := ids.New("sub")
	err = i.db.ORM(ctx).Raw(`
		INSERT INTO submissions AS old SELECT ?, ?, ?, ?, ?, ?, ? WHERE (SELECT count(*) FROM submissions WHERE account_id = ?) < ?
		ON CONFLICT (value) DO UPDATE SET value = old.value RETURNING id`,
		fresh, submitted.AccountID, submitted.Value, submitted.Type, submitted.Family, submitted.Note, submitted.Confidence, submitted.AccountID, waitingPerAccountMax).Scan(&id).Error
	if id == "" {
		return "", false, cmp.Or[error](err, refusal.New(refusal.RateLimited, "%d of this account's indicators wait for review: ask the operator to look at them", waitingPerAccountMax))
	}
	return id, id != fresh, err
}

// Waiting is a submission in the queue.
type Waiting struct {
	ID          string    `json:"id"`
	AccountID   string    `json:"account_id"`
	AccountName string    `json:"account_name"`
	Value       string    `json:"indicator"`
	Type        string    `json:"indicator_type"`
	Family      string    `json:"malware_family"`
	Note        string    `json:"source_note"`
	Confidence  int       `json:"confidence"`
	CreatedAt   time.Time `json:"created_at"`
}

// Queue lists the oldest submissions.
func (i Indicators) Queue(ctx context.Context) (queue []Waiting, err error) {
	err = i.db.ORM(ctx).Raw(`SELECT *, (SELECT name FROM accounts WHERE id = account_id) AS account_name FROM submissions ORDER BY id LIMIT ?`, listedMax).Scan(&queue).Error
	return queue, err
}

// Decide takes a submission from the queue, and returns its value. With a source it enters the feed, and with none it is dropped.
func (i Indicators) Decide(ctx context.Context, id, source string) (value string, err error) {
	if source != "" && !slices.Contains(Labels(), source) {
		return "", refusal.Invalid("source", "must be one of %v", Labels())
	}
	err = i.db.ORM(ctx).Raw(`
		WITH taken AS (DELETE FROM submissions WHERE id = @id RETURNING *), kept AS (
			INSERT INTO indicators SELECT value, @source, type, family, confidence, created_at, agentpay_now() FROM taken WHERE @source <> ''
			ON CONFLICT (value, source) DO UPDATE SET family = excluded.family, confidence = excluded.confidence, last_seen = excluded.last_seen)
		SELECT value FROM taken`, map[string]any{"id": id, "source": source}).Scan(&value).Error
	if value == "" {
		return "", cmp.Or[error](err, refusal.New(refusal.NotFound, "no such submission is waiting: someone may have decided it"))
	}
	return value, err
}

// Withdraw takes an approved value out of the feed.
func (i Indicators) Withdraw(ctx context.Context, value string) error {
	removed := i.db.ORM(ctx).Exec(`DELETE FROM indicators WHERE value = ? AND source <> ?`, value, threat.FeedCVEs)
	if removed.RowsAffected == 0 {
		return cmp.Or[error](removed.Error, refusal.Invalid("indicator", "is not among those approved: give it as the feed spells it"))
	}
	return nil
}

// Labels are the sources that an operator can give a submission.
func Labels() []string {
	return slices.DeleteFunc(slices.Concat(Switchable, Locked), func(source string) bool { return source == threat.FeedCVEs })
}
