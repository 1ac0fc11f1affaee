package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/internal/database"
)

// Latest is the last report that was kept.
type Latest struct {
	Report Report    `json:"report" gorm:"serializer:json"`
	RanAt  time.Time `json:"ran_at"`
}

// Keep stores a report as the latest.
func Keep(ctx context.Context, db *database.DB, report Report) error {
	text, err := json.Marshal(report)
	if err == nil {
		err = db.ORM(ctx).Exec(`INSERT INTO latest_audit VALUES (true, ?, agentpay_now())
			ON CONFLICT (only_row) DO UPDATE SET report = excluded.report, ran_at = excluded.ran_at`, string(text)).Error
	}
	if err != nil {
		return fmt.Errorf("keep the audit: %w", err)
	}
	return nil
}

// ReadLatest returns nil if no audit has been kept.
func ReadLatest(ctx context.Context, db *database.DB) (*Latest, error) {
	var kept []Latest
	if err := db.ORM(ctx).Table("latest_audit").Find(&kept).Error; err != nil || len(kept) == 0 {
		return nil, err
	}
	return &kept[0], nil
}
