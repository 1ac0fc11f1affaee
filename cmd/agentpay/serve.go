package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/gateway"
)

const firstSteps = `
There are no accounts yet. In another terminal, make one, fund a wallet and issue a key:

  agentpay account create you@example.com --operator%[1]s
  agentpay account credit you@example.com 10%[1]s
  agentpay wallet create --account you@example.com --name first --fund 10%[1]s
  agentpay key create --wallet wal_... --name first%[1]s

Then buy something with it:

  export AGENTPAY_URL=%[2]s AGENTPAY_KEY=agk_...
  agentpay call web.fetch.v1 '{"url": "https://example.com"}'
`

type serveCommand struct {
	Listen string `placeholder:"ADDR" help:"Address to listen on. Default: the listen setting, or 127.0.0.1:8402."`
	Role   string `enum:"all,api,worker" default:"all" help:"all, api or worker. A worker listens, for health checks, only if given --listen."`
}

func (c serveCommand) Run(ctx context.Context, globals *Globals) error {
	options, err := globals.options()
	if err != nil {
		return err
	}
	role := gateway.Role(c.Role)
	if c.Listen != "" {
		options.Settings.Listen = config.Flag("--listen", c.Listen)
	} else if role == gateway.RoleWorker && os.Getenv("AGENTPAY_LISTEN") == "" {
		// Workers share the API's settings file, and must not take its port.
		role = gateway.RoleSilentWorker
	}
	gateway.TuneRuntime()
	server, err := gateway.Start(ctx, options, role)
	if err != nil {
		return err
	}
	if err = c.announce(ctx, globals, server); err == nil {
		err = server.Wait(ctx)
	}
	return errors.Join(err, stopGracefully(server.Shutdown))
}

func (c serveCommand) announce(ctx context.Context, globals *Globals, server *gateway.Server) error {
	inUse, err := server.Accounts.Any(ctx)
	if err != nil {
		return err
	}
	text := "AgentPay is ready"
	if server.URL != "" {
		text += " at " + server.URL
	}
	text += fmt.Sprintf("\n  role\t%s\n  database\t%s\n  queue\t%s\n", c.Role, server.Database, server.Redis)
	if network, paid := server.Network(); paid && network.Test {
		text += "  x402\t" + network.Name + ", whose USDC is free: any key can buy with it what costs you real money\n"
	} else if paid {
		text += "  x402\t" + network.Name + "\n"
	}
	if !inUse && c.Role != string(gateway.RoleWorker) {
		text += fmt.Sprintf(firstSteps, globals.flags(), server.URL)
	}
	return globals.print(map[string]string{"url": server.URL, "role": c.Role, "database": server.Database, "queue": server.Redis}, text)
}

// stopGracefully lets running calls finish, unless a second signal says not to wait.
func stopGracefully(shutdown func(context.Context) error) error {
	impatient, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintln(os.Stderr, "Stopping. Running calls may finish first; signal again to cut them short.")
	return shutdown(impatient)
}
