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
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// gcPercent keeps the clients' own garbage collection off the cores that they share with the gateway.
const gcPercent = 800

type benchmark struct {
	Clients  int           `default:"64" help:"Concurrent clients, for both the gateway and pgbench."`
	Wallets  []int         `default:"1,1000" help:"Numbers of wallets to measure. Each wallet has its own account."`
	Duration time.Duration `default:"20s" help:"Length of each measurement."`
	Warmup   time.Duration `default:"2s" help:"Unmeasured load before each measurement."`
	Dir      string        `help:"Folder on the disk to measure. Default: the temporary folder."`
}

func main() {
	debug.SetGCPercent(gcPercent)
	var b benchmark
	command := kong.Parse(&b, kong.Name("bench"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	command.FatalIfErrorf(err)
}

func (b benchmark) Validate() error {
	for _, count := range append([]int{b.Clients, int(b.Duration.Seconds() / 2)}, b.Wallets...) {
		if count < 1 {
			return errors.New("--clients and --wallets must be at least 1, and --duration at least 2s")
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
	fmt.Printf("%8s %9s %8s %8s %17s %7s\n", "wallets", "calls/s", "p50 ms", "p99 ms", "pgbench commits/s", "ratio")
	var served int64
	for _, wallets := range b.Wallets {
		measured, baseline, err := b.measure(ctx, rig, wallets)
		if err != nil {
			return err
		}
		served += measured.served
		fmt.Printf("%8d %9.0f %8.1f %8.1f %17.0f %7.3f\n",
			wallets, measured.rate, measured.percentile(50), measured.percentile(99), baseline, measured.rate/baseline)
	}
	if err := rig.checkBooks(ctx, served); err != nil {
		return err
	}
	fmt.Printf("\nAudit passed: %d calls served, each sent upstream once and charged once.\n", served)
	return nil
}

// measure runs the load between two halves of the baseline, so that a machine whose speed drifts affects both alike.
func (b benchmark) measure(ctx context.Context, rig *rig, wallets int) (measured result, baseline float64, err error) {
	keys, err := rig.issueKeys(ctx, wallets)
	if err != nil {
		return measured, 0, err
	}
	before, err := rig.commitRate(ctx, b.Clients, b.Duration/2)
	if err != nil {
		return measured, 0, err
	}
	if measured, err = b.load(ctx, rig.url, keys); err != nil {
		return measured, 0, err
	}
	after, err := rig.commitRate(ctx, b.Clients, b.Duration/2)
	return measured, (before + after) / 2, err
}
