// Package demo runs a throwaway gateway beside a sample site, and makes real paid calls on it.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/gateway"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	siteTimeMax     = 10 * time.Second
)

//go:embed site
var siteFiles embed.FS

// Demo is the running gateway and site.
type Demo struct {
	Server  *gateway.Server
	SiteURL string
	DataDir string

	site      *http.Server
	temporary bool
}

// Start runs the demo in options.DataDir, or if that is empty in a temporary folder that Close removes.
// It ignores database_url and redis_url, so that play money cannot reach a real ledger.
func Start(ctx context.Context, options gateway.Options) (_ *Demo, err error) {
	d := &Demo{DataDir: options.DataDir, temporary: options.DataDir == ""}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Close(ctx))
		}
	}()
	if d.temporary {
		if d.DataDir, err = os.MkdirTemp("", "agentpay-demo-"); err != nil {
			return nil, fmt.Errorf("make the demo's folder: %w", err)
		}
	}
	address, err := d.startSite(ctx)
	if err != nil {
		return nil, err
	}
	options.DataDir = d.DataDir
	options.Settings.DatabaseURL, options.Settings.RedisURL, options.Settings.PublicURL = config.Text{}, config.Text{}, config.Text{}
	if !onDevchain(options.Settings.X402) {
		options.Settings.X402 = config.Defaults().X402
	}
	options.Settings.Egress.Allow = append(options.Settings.Egress.Allow, config.Text{Value: address})

	d.Server, err = gateway.Start(ctx, options, gateway.RoleAll)
	if errors.Is(err, syscall.EADDRINUSE) {
		options.Settings.Listen.Value = anyLoopbackPort
		d.Server, err = gateway.Start(ctx, options, gateway.RoleAll)
	}
	return d, err
}

func (d *Demo) startSite(ctx context.Context) (address string, err error) {
	pages, err := fs.Sub(siteFiles, "site")
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyLoopbackPort)
	if err != nil {
		return "", fmt.Errorf("start the sample site: %w", err)
	}
	d.site = &http.Server{Handler: http.FileServerFS(pages), ReadTimeout: siteTimeMax, WriteTimeout: siteTimeMax}
	go func() { _ = d.site.Serve(listener) }() // It returns only when closed.
	d.SiteURL = "http://" + listener.Addr().String()
	return listener.Addr().String(), nil
}

// Close stops the gateway and the site.
func (d *Demo) Close(ctx context.Context) (err error) {
	if d.Server != nil {
		err = d.Server.Shutdown(ctx)
	}
	if d.site != nil {
		err = errors.Join(err, d.site.Close())
	}
	if d.temporary {
		err = errors.Join(err, os.RemoveAll(d.DataDir))
	}
	return err
}
