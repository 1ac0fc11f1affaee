package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentpay/agentpay/app/feeds"
	"github.com/agentpay/agentpay/app/signing"
	"github.com/agentpay/agentpay/internal/gateway"
	"github.com/agentpay/agentpay/internal/refusal"
)

type feedsCommands struct {
	List feedsList `cmd:"" help:"Show each feed's state and age."`
	Sync feedsSync `cmd:"" help:"Load feeds now. Exit 1 if any fails."`
}

type feedsList struct{}

func (feedsList) Run(ctx context.Context, globals *Globals) error {
	return globals.administer(ctx, func(g *gateway.Gateway) error { return printFeeds(ctx, globals, g) })
}

func printFeeds(ctx context.Context, globals *Globals, g *gateway.Gateway) error {
	states, err := g.Feeds.States(ctx)
	if err != nil {
		return err
	}
	text := "FEED\tSTATUS\tENTRIES\tAGE\tLAST FAILURE\n"
	for _, state := range states {
		age := "-"
		if state.SyncedAt != nil {
			age = state.Age().Round(time.Second).String()
		}
		text += fmt.Sprintf("%s\t%s\t%d\t%s\t%s\n", state.Name, strings.ReplaceAll(state.Status, "_", " "), state.Entries, age, state.Failure)
	}
	return globals.print(map[string]any{"feeds": states}, text)
}

type feedsSync struct {
	Names  []string `arg:"" optional:"" name:"feed" help:"The feeds to load. Default: all that are not off."`
	Shrink bool     `help:"Accept a list that has lost more than half of its entries."`
}

func (c feedsSync) Run(ctx context.Context, globals *Globals) error {
	return globals.with(ctx, gateway.Open, func(g *gateway.Gateway) error {
		states, err := g.Feeds.States(ctx)
		if err != nil {
			return err
		}
		names := slices.Clone(c.Names)
		for _, state := range states {
			if len(c.Names) == 0 && state.Status != "off" {
				names = append(names, state.Name)
			}
		}
		var outcome error
		for _, name := range names {
			say := func(text string) { fmt.Fprintf(os.Stderr, "%s: %s\n", name, printable(text)) }
			occasionally := rate.Sometimes{Interval: time.Second}
			err := g.Feeds.Sync(ctx, name, feeds.Options{Shrink: c.Shrink, Warn: say, Progress: func(text string) { occasionally.Do(func() { say(text) }) }})
			if refusal.Is(err, refusal.NotFound) {
				return err
			}
			if err != nil {
				say("failed, and any earlier copy stays in use: " + err.Error())
				outcome = errReported
			} else {
				say("done")
			}
		}
		if err := printFeeds(ctx, globals, g); err != nil {
			return err
		}
		return outcome
	})
}

type signingKeyCommands struct {
	List   signingKeyList   `cmd:"" help:"List the published keys, newest first."`
	Rotate signingKeyRotate `cmd:"" help:"Sign with a new key from now on. Older keys stay listed."`
	Revoke signingKeyRevoke `cmd:"" help:"Unlist a key, so that nothing it signed verifies."`
}

func changeSigningKeys(ctx context.Context, globals *Globals, change func(*gateway.Gateway) error) error {
	return globals.administer(ctx, func(g *gateway.Gateway) error {
		if err := change(g); err != nil {
			return err
		}
		results, resultsErr := g.SigningKeys.List(ctx, signing.Results)
		attesting, err := g.SigningKeys.List(ctx, signing.Attestations)
		if err = errors.Join(resultsErr, err); err != nil {
			return err
		}
		text := "KID\tFOR\tCREATED\tUSE\tTHUMBPRINT\n"
		for _, keys := range [][]signing.Key{results, attesting} {
			use := "signs"
			for _, key := range keys {
				purpose := map[signing.Kind]string{signing.Results: "results", signing.Attestations: "attestations"}[key.Kind]
				text, use = text+fmt.Sprintf("%s\t%s\t%s\t%s\t%s\n", key.ID, purpose, key.CreatedAt.UTC().Format(time.RFC3339), use, key.Thumbprint), "verifies only"
			}
		}
		return globals.print(map[string]any{"kid": results[0].ID, "keys": results, "issuer": g.Issuer(), "attestation_keys": attesting},
			text+"\nAttestations are issued by "+g.Issuer()+"\n")
	})
}

type signingKeyList struct{}

func (signingKeyList) Run(ctx context.Context, globals *Globals) error {
	return changeSigningKeys(ctx, globals, func(*gateway.Gateway) error { return nil })
}

type signingKeyRotate struct {
	Attestation bool `help:"Rotate the key of attestations, and not that of results. Guards then refuse until they pin the new one."`
}

func (c signingKeyRotate) Run(ctx context.Context, globals *Globals) error {
	return changeSigningKeys(ctx, globals, func(g *gateway.Gateway) error {
		kind := signing.Results
		if c.Attestation {
			kind = signing.Attestations
		}
		_, err := g.SigningKeys.Rotate(ctx, kind)
		return err
	})
}

type signingKeyRevoke struct {
	ID string `arg:"" name:"kid" help:"The key's id."`
}

func (c signingKeyRevoke) Run(ctx context.Context, globals *Globals) error {
	return changeSigningKeys(ctx, globals, func(g *gateway.Gateway) error { return g.SigningKeys.Revoke(ctx, c.ID) })
}
