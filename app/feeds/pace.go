package feeds

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/database"
)

const (
	paceCheckEvery = 250 * time.Millisecond
	// requestsKept is more than any limit.
	requestsKept = 100
)

// Pace returns once fewer than limit requests have been made to a service in the last window, by all processes, and
// counts one. If that would be after ctx ends, it says so at once.
func Pace(ctx context.Context, db *database.DB, service string, limit int, window time.Duration) error {
	values := map[string]any{"name": service, "limit": limit, "window": window, "kept": requestsKept}
	for ticks := time.Tick(paceCheckEvery); ; {
		counted := db.ORM(ctx).Exec(`INSERT INTO paces AS old VALUES (@name, ARRAY[agentpay_now()]) ON CONFLICT (name) DO UPDATE
			SET made_at = (agentpay_now() || old.made_at)[1: @kept ] WHERE coalesce(old.made_at[ @limit ] + CAST(@window AS interval) <= agentpay_now(), true)`, values)
		if counted.Error != nil || counted.RowsAffected == 1 {
			return counted.Error
		}
		var waitSec float64
		err := db.ORM(ctx).Raw(`SELECT extract(epoch FROM made_at[ @limit ] + CAST(@window AS interval) - agentpay_now())::float FROM paces WHERE name = @name`, values).Scan(&waitSec).Error
		if err != nil {
			return err
		}
		if deadline, bounded := ctx.Deadline(); bounded && time.Until(deadline).Seconds() < waitSec {
			return threat.ErrBusy
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
