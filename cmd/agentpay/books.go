package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/audit"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/gateway"
)

type auditCommand struct {
	Chain     bool    `help:"Also read every receipt from the chain again, and list transfers that were never credited."`
	FromBlock *uint64 `placeholder:"N" help:"Where --chain starts looking for transfers. Default: before the first payment."`
}

func (c auditCommand) Run(ctx context.Context, globals *Globals) error {
	return globals.administer(ctx, func(g *gateway.Gateway) error {
		report, err := c.run(ctx, g)
		if err == nil {
			err = audit.Keep(ctx, g.DB, report)
		}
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
		if report.Chain != nil {
			text.WriteString(describeChain(*report.Chain, globals))
		}
		if err := globals.print(report, text.String()); err != nil || report.OK {
			return err
		}
		return errReported
	})
}

func (c auditCommand) run(ctx context.Context, g *gateway.Gateway) (audit.Report, error) {
	if c.Chain || c.FromBlock != nil {
		return audit.RunWithChain(ctx, g.DB, g.Payments, c.FromBlock)
	}
	return g.Audit(ctx)
}

func describeChain(compared payment.Comparison, globals *Globals) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\nRead %d receipt(s) again on %s.", compared.Read, compared.Network)
	if compared.Elsewhere > 0 {
		fmt.Fprintf(&text, " %d on other networks were not read.", compared.Elsewhere)
	}
	fmt.Fprintf(&text, " Blocks %d to %d hold %d uncredited transfer(s).\n", compared.FirstBlock, compared.LastBlock, len(compared.Uncredited))
	for _, transfer := range compared.Uncredited {
		fmt.Fprintf(&text, "\n  %s from %s in block %d\n    agentpay payment credit %s --position %d --wallet %s%s\n", transfer.Amount, transfer.From,
			transfer.Block, transfer.Transaction, transfer.Position, cmp.Or(transfer.WalletID, "wal_..."), globals.flags())
	}
	return text.String()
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
		place := call.WalletID
		if call.KeyID == account.KeylessKeyID {
			place = "the credit of the address that paid"
		}
		return globals.print(call, fmt.Sprintf("The %s charged for %s is back in %s.", call.Billing.Refunded, call.ID, place))
	})
}
