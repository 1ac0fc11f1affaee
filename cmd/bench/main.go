// Command bench measures paid chat calls a second through the real binary, and in the same run the commit rate
// of the same PostgreSQL, so that the ratio of the two carries over between machines. Run it from the repository.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type benchmark struct {
	Clients  int           `default:"64" help:"Concurrent clients, for both the gateway and pgbench."`
	Wallets  []int         `default:"1,1000" help:"Numbers of wallets to measure. Each wallet has its own account."`
	Duration time.Duration `default:"15s" help:"Length of each measurement."`
	Warmup   time.Duration `default:"2s" help:"Unmeasured load before each measurement."`
	Dir      string        `help:"Folder on the disk to measure. Default: the temporary folder."`
}

func main() {
	var b benchmark
	command := kong.Parse(&b, kong.Name("bench"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	command.FatalIfErrorf(err)
}

func (b benchmark) Validate() error {
	for _, count := range append([]int{b.Clients, int(b.Duration.Seconds())}, b.Wallets...) {
		if count < 1 {
			return errors.New("--clients, --wallets and the seconds of --duration must each be at least 1")
		}
	}
	return nil
}

func (b benchmark) run(ctx context.Context) (err error) {
	rig, err := startRig(ctx, b.Dir, b.Clients)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rig.close()) }()
	fmt.Printf("%d cores, %d clients, %s a measurement, fsync on, %s\n\n", runtime.NumCPU(), b.Clients, b.Duration, rig.queue)

	before, err := rig.commitRate(ctx, b.Clients, b.Duration)
	if err != nil {
		return err
	}
	results := make([]result, len(b.Wallets))
	var served int64
	for i, wallets := range b.Wallets {
		keys, err := rig.issueKeys(ctx, wallets)
		if err != nil {
			return err
		}
		if results[i], err = b.load(ctx, rig.url, keys); err != nil {
			return err
		}
		served += results[i].served
	}
	after, err := rig.commitRate(ctx, b.Clients, b.Duration)
	if err != nil {
		return err
	}

	// The higher baseline is used, so that noise cannot flatter the ratio.
	baseline := max(before, after)
	fmt.Printf("pgbench: %.0f commits/s before and %.0f after\n\n%8s %9s %9s %9s %7s\n", before, after, "wallets", "calls/s", "p50 ms", "p99 ms", "ratio")
	for i, measured := range results {
		fmt.Printf("%8d %9.0f %9.1f %9.1f %7.3f\n", b.Wallets[i], measured.rate, measured.percentile(50), measured.percentile(99), measured.rate/baseline)
	}
	if err := rig.checkBooks(ctx, served); err != nil {
		return err
	}
	fmt.Printf("\nAudit passed: %d calls served, each sent upstream once and charged once.\n", served)
	return nil
}
