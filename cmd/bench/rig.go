package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/gateway"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	settingsFormat = `providers:
  - name: instant
    type: openai
    base_url: %s
    max_concurrency: %d
    models: [{id: instant, kind: chat, input_per_mtok: 1, output_per_mtok: 2}]
`
	completion = `{"id":"c","object":"chat.completion","model":"instant","choices":[{"index":0,"finish_reason":"stop",` +
		`"message":{"role":"assistant","content":"Hello."}}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}}`
)

var (
	// callPrice is the completion's usage at the prices above.
	callPrice   = money.MustParse("0.00002")
	walletFunds = money.MustParse("100000")
)

// rig is the real binary on its embedded stores, with an upstream that answers at once.
type rig struct {
	dir, url, queue string
	upstream        *httptest.Server
	upstreamCalls   atomic.Int64
	server          *exec.Cmd
	admin           *gateway.Gateway
}

func startRig(ctx context.Context, parent string, clients int) (_ *rig, err error) {
	r := &rig{}
	if r.dir, err = os.MkdirTemp(parent, "agentpay-bench-"); err != nil {
		return nil, err
	}
	r.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.upstreamCalls.Add(1)
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, completion)
	}))
	if err = r.serve(ctx, clients); err == nil {
		r.admin, err = gateway.Open(ctx, gateway.Options{Settings: config.Defaults(), DataDir: r.dataDir(), Offline: true, LogTo: os.Stderr})
	}
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *rig) dataDir() string { return filepath.Join(r.dir, "data") }

func (r *rig) serve(ctx context.Context, clients int) error {
	binary, settings := filepath.Join(r.dir, "agentpay"), filepath.Join(r.dir, "agentpay.yaml")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/agentpay/agentpay/cmd/agentpay").CombinedOutput(); err != nil {
		return fmt.Errorf("build agentpay (run this from the repository): %w\n%s", err, output)
	}
	if err := os.WriteFile(settings, fmt.Appendf(nil, settingsFormat, r.upstream.URL, clients), 0o600); err != nil {
		return err
	}
	server := exec.CommandContext(context.WithoutCancel(ctx), binary,
		"serve", "--offline", "--json", "--listen", "127.0.0.1:0", "--config", settings, "--data", r.dataDir())
	// A bare environment keeps a developer's AGENTPAY_DATABASE_URL from being filled with test calls.
	server.Env, server.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, os.Stderr
	stdout, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	r.server = server
	var ready struct{ URL, Queue string }
	if err := json.NewDecoder(stdout).Decode(&ready); err != nil {
		return fmt.Errorf("agentpay did not start: %w", err)
	}
	if r.url, r.queue = ready.URL, ready.Queue; strings.Contains(r.queue, "miniredis") {
		return errors.New("the benchmark needs a real Redis: install redis-server")
	}
	return nil
}

func (r *rig) issueKeys(ctx context.Context, count int) ([]string, error) {
	keys, accounts := make([]string, count), r.admin.Accounts
	for i := range keys {
		owner, err := accounts.Create(ctx, account.Owner{Email: ids.New("bench") + "@example.com"})
		if err != nil {
			return nil, err
		}
		if _, err := accounts.Credit(ctx, owner.ID, walletFunds, ""); err != nil {
			return nil, err
		}
		wallet, err := accounts.CreateWallet(ctx, owner.ID, "bench", walletFunds)
		if err != nil {
			return nil, err
		}
		key, err := accounts.CreateKey(ctx, wallet.ID, "bench", account.Policy{DailyLimit: &walletFunds})
		if err != nil {
			return nil, err
		}
		keys[i] = key.Secret
	}
	return keys, nil
}

// checkBooks makes sure that speed was not bought by losing or repeating work.
func (r *rig) checkBooks(ctx context.Context, served int64) error {
	report, err := r.admin.Audit(ctx)
	if err != nil {
		return err
	}
	owed := money.Ceil(callPrice.Decimal().Mul(decimal.NewFromInt(served)))
	if sent := r.upstreamCalls.Load(); !report.OK || report.Totals.Unfinished != 0 || sent != served || !report.Totals.Revenue.Equal(owed) {
		return fmt.Errorf("the books are wrong: %d calls served for %s, %d sent upstream, audit %+v", served, owed, sent, report)
	}
	return nil
}

func (r *rig) close() (err error) {
	if r.admin != nil {
		err = r.admin.Close()
	}
	if r.server != nil {
		_ = r.server.Process.Signal(os.Interrupt) // It may have exited already, which Wait reports.
		err = errors.Join(err, r.server.Wait())
	}
	r.upstream.Close()
	return errors.Join(err, os.RemoveAll(r.dir))
}
