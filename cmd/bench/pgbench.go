package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/embedded"
)

var pgbenchRate = regexp.MustCompile(`tps = ([0-9.]+)`)

// commitRate measures single-row commits a second on the gateway's own PostgreSQL, while the gateway is idle.
func (r *rig) commitRate(ctx context.Context, clients int, duration time.Duration) (float64, error) {
	postgres, err := embedded.BorrowPostgres(ctx, embedded.Options{Dir: r.dataDir(), Offline: true})
	if err != nil {
		return 0, err
	}
	defer func() { _ = postgres.Close() }()
	if err := r.admin.DB.ORM(ctx).Exec(`CREATE TABLE baseline (id serial PRIMARY KEY, value integer)`).Error; err != nil {
		return 0, err
	}
	defer r.admin.DB.ORM(ctx).Exec(`DROP TABLE baseline`) // Or autovacuum would work on it during the load.
	pgbench := exec.CommandContext(ctx, "pgbench", "-n", "-M", "prepared", "-f", "-", "-c", strconv.Itoa(clients),
		"-j", strconv.Itoa(runtime.NumCPU()), "-T", strconv.Itoa(int(duration.Seconds())), postgres.URL)
	pgbench.Stdin = strings.NewReader("INSERT INTO baseline (value) VALUES (1);")
	output, err := pgbench.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("run pgbench, which comes with PostgreSQL and must be on PATH: %w\n%s", err, output)
	}
	rate := pgbenchRate.FindSubmatch(output)
	if rate == nil {
		return 0, fmt.Errorf("pgbench printed no rate:\n%s", output)
	}
	return strconv.ParseFloat(string(rate[1]), 64)
}
