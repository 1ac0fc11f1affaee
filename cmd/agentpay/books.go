package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/agentpay/agentpay/app/audit"
	"github.com/agentpay/agentpay/internal/gateway"
)

type auditCommand struct{}

func (auditCommand) Run(ctx context.Context, globals *Globals) error {
	return globals.administer(ctx, func(g *gateway.Gateway) error {
		report, err := g.Audit(ctx)
		if err != nil {
			return err
		}
		var text strings.Builder
		text.WriteString(verdictOf(report) + "\n")
		for _, finding := range report.Findings {
			fmt.Fprintf(&text, "  %s breaks %q: %s\n", finding.ID, finding.Rule, finding.Detail)
		}
		totals := report.Totals
		fmt.Fprintf(&text, "\n  funded\t%s\n  main balances\t%s\n  available\t%s\n  held\t%s for %d unfinished call(s)\n  revenue\t%s\n  operator's loss\t%s\n",
			totals.Funded, totals.Main, totals.Available, totals.Held, totals.Unfinished, totals.Revenue, totals.Loss)
		if err := globals.print(report, text.String()); err != nil || report.OK {
			return err
		}
		return errReported
	})
}

func verdictOf(report audit.Report) string {
	if report.OK {
		return fmt.Sprintf("Audit passed: %d posting(s) and %d call(s) agree with every balance.", report.Totals.Postings, report.Totals.Invocations)
	}
	return fmt.Sprintf("Audit FAILED with %d finding(s).", len(report.Findings))
}

type refundCommand struct {
	ID string `arg:"" help:"The invocation's id."`
}

func (c refundCommand) Run(ctx context.Context, globals *Globals) error {
	return globals.administer(ctx, func(g *gateway.Gateway) error {
		call, err := g.Invocations.Refund(ctx, c.ID)
		if err != nil {
			return err
		}
		return globals.print(call, fmt.Sprintf("The %s charged for %s is back in %s.", call.Billing.Refunded, call.ID, call.WalletID))
	})
}
