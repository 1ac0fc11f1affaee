package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/gateway/pricelist"
)

// skippedShown is how many ids are named for each reason. --json has them all.
const skippedShown = 3

type modelsCommands struct {
	Import modelsImport `cmd:"" help:"Turn OpenRouter's list of models or LiteLLM's price file into models for a provider."`
}

type modelsImport struct {
	Source   string   `arg:"" help:"openrouter, litellm, or a URL or a file in either format."`
	Only     []string `placeholder:"ID" help:"Ids to take, in which * stands for any text. Default: all."`
	Provider string   `placeholder:"NAME" help:"Take only this provider's models from LiteLLM's file, such as openai."`
	Out      string   `placeholder:"FILE" help:"Write a file for a provider's models_file. Default: print it."`
}

func (c modelsImport) Run(ctx context.Context, globals *Globals) error {
	text, err := pricelist.Load(ctx, c.Source, globals.Offline)
	if err != nil {
		return fmt.Errorf("read the price list: %w", err)
	}
	list, err := pricelist.Read(text, pricelist.Filter{Provider: c.Provider, Only: c.Only, Today: time.Now().UTC().Format(time.DateOnly)})
	for _, reason := range slices.Sorted(maps.Keys(list.Skipped)) {
		ids := list.Skipped[reason]
		fmt.Fprintf(os.Stderr, "Skipped %d with %s, such as %.200q.\n", len(ids), reason, strings.Join(ids[:min(len(ids), skippedShown)], ", "))
	}
	if err != nil {
		return fmt.Errorf("read the price list: %w", err)
	}
	if c.Out == "" {
		return globals.print(list, list.YAML())
	}
	if err := writeModels(c.Out, list.YAML()); err != nil {
		return err
	}
	return globals.print(list, fmt.Sprintf("Wrote %d model(s) at their list prices. Put `models_file: %s` under the provider, and restart.", len(list.Models), c.Out))
}

// writeModels replaces only a file of models, and never leaves half of one.
func writeModels(path, models string) error {
	if earlier, _ := os.ReadFile(path); len(earlier) > 0 && !strings.HasPrefix(string(earlier), "models:") { // Writing reports any other trouble.
		return fmt.Errorf("%s is not a file of models, so it was left alone: give --out a file of its own", path)
	}
	draft := path + ".new"
	if err := os.WriteFile(draft, []byte(models), 0o644); err != nil {
		return fmt.Errorf("write the models: %w", err)
	}
	return os.Rename(draft, path)
}
