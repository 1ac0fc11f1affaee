package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/agentpay/agentpay/app/journal"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/gateway"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	defaultConfig = "agentpay.yaml"
	defaultData   = "agentpay-data"
)

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Globals are the flags that every command takes.
type Globals struct {
	Config  string `placeholder:"FILE" env:"AGENTPAY_CONFIG" help:"Settings file. Default: ./agentpay.yaml, if there is one."`
	Data    string `placeholder:"DIR" env:"AGENTPAY_DATA" help:"Folder of the embedded stores. Default: ./agentpay-data."`
	JSON    bool   `help:"Print JSON."`
	Offline bool   `help:"Resolve and dial nothing but loopback."`

	logged bool
}

func (g *Globals) options() (gateway.Options, error) {
	path := g.Config
	if _, err := os.Stat(defaultConfig); path == "" && err == nil {
		path = defaultConfig
	}
	settings, err := config.Load(path, os.LookupEnv)
	return gateway.Options{Settings: settings, DataDir: cmp.Or(g.Data, defaultData), Offline: g.Offline, LogTo: os.Stderr}, err
}

// administer runs work on an existing gateway's data.
func (g *Globals) administer(ctx context.Context, work func(*gateway.Gateway) error) error {
	return g.with(ctx, gateway.OpenExisting, work)
}

func (g *Globals) with(
	ctx context.Context, open func(context.Context, gateway.Options) (*gateway.Gateway, error), work func(*gateway.Gateway) error,
) error {
	options, err := g.options()
	if err != nil {
		return err
	}
	opened, err := open(ctx, options)
	if err != nil {
		return err
	}
	if g.logged {
		// The arguments are logged only once they have been accepted, in case one is a secret given by mistake.
		_, _, err = journal.Journal{DB: opened.DB}.Do(ctx, journal.Change{Actor: "command line", Summary: "Began a command"}, func(change *journal.Change) error {
			change.Summary = strictjson.StorableText("agentpay " + strings.Join(os.Args[1:], " "))
			return work(opened)
		})
	} else {
		err = work(opened)
	}
	return errors.Join(err, opened.Close())
}

// print writes value with --json, and otherwise text, in which tabs separate columns.
func (g *Globals) print(value any, text string) error {
	if g.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	columns := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(columns, printable(strings.TrimRight(text, "\n"))); err != nil {
		return err
	}
	return columns.Flush()
}

// flags repeats the flags that a suggested command needs to reach the same gateway.
func (g *Globals) flags() (flags string) {
	if g.Config != "" {
		flags += " --config " + shellQuote(g.Config)
	}
	if g.Data != "" {
		flags += " --data " + shellQuote(g.Data)
	}
	return flags
}

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// printable keeps text from a page or an upstream from sending commands to the terminal.
func printable(text string) string {
	return strings.Map(func(character rune) rune {
		if unicode.IsControl(character) && character != '\n' && character != '\t' {
			return unicode.ReplacementChar
		}
		return character
	}, text)
}
