package identity

import (
	"context"
	"time"
)

// A command that prints a link cannot see the flags of `serve`, so each process says where it serves the dashboard.
const (
	// AnnounceEvery is how often a process repeats AnnounceURL.
	AnnounceEvery = 20 * time.Second
	// announcementLife is how long the URL of a process that crashed is still given out.
	announcementLife = 3 * AnnounceEvery
)

// AnnounceURL records that this process serves the dashboard at a URL.
func (s *Service) AnnounceURL(ctx context.Context, url string) error {
	return s.db.ORM(ctx).Exec(`
		WITH lapsed AS (DELETE FROM dashboard_urls WHERE url <> @url AND seen_at < now() - CAST(@life AS interval))
		INSERT INTO dashboard_urls VALUES (@url, now()) ON CONFLICT (url) DO UPDATE SET seen_at = excluded.seen_at`,
		map[string]any{"url": url, "life": announcementLife}).Error
}

// RetractURL undoes AnnounceURL, for a process that is stopping.
func (s *Service) RetractURL(ctx context.Context, url string) error {
	return s.db.ORM(ctx).Exec(`DELETE FROM dashboard_urls WHERE url = ?`, url).Error
}

// ServedURL is where a running process serves the dashboard, or empty if none does.
func (s *Service) ServedURL(ctx context.Context) (url string, err error) {
	err = s.db.ORM(ctx).Raw(`SELECT url FROM dashboard_urls WHERE seen_at >= now() - CAST(? AS interval)
		ORDER BY seen_at DESC LIMIT 1`, announcementLife).Scan(&url).Error
	return url, err
}
