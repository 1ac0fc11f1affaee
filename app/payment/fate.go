package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/x402"
)

// finalCheckAfter is how long past its deadline a payment may stay unknown.
const finalCheckAfter = 5 * time.Minute

func (s *Service) onRail(payment Payment) bool {
	return s.rail != nil && payment.ChainID == s.rail.Network.ChainID && payment.Asset == s.rail.Network.Token.Address
}

// trace asks the chain. With an error, the fate is Unread.
func (s *Service) trace(ctx context.Context, payment Payment) (x402.Finding, error) {
	unread := x402.Finding{Fate: x402.Unread, Trail: x402.Trail{Hint: payment.Hint, First: payment.FirstBlock, Next: payment.NextBlock}}
	if !s.onRail(payment) {
		return unread, fmt.Errorf("it was claimed on %s, which the settings no longer name", payment.Terms.Network.Name)
	}
	proof, err := x402.DecodePayment(payment.Proof)
	if err == nil {
		err = s.rail.Check(ctx)
	}
	if err == nil && payment.Purpose == watchedPurpose && payment.FirstBlock == 0 {
		unread.Trail.First, err = s.firstBlockOfWatched(ctx, payment)
	}
	if err != nil {
		return unread, err
	}
	return s.rail.chainFor(payment).Trace(ctx, proof.Authorization, unread.Trail)
}

// look reads the chain and stores what follows from it.
func (s *Service) look(ctx context.Context, payment Payment) (Payment, x402.Fate, error) {
	finding, trouble := s.trace(ctx, payment)
	if trouble != nil && ctx.Err() == nil {
		s.errands.chainWarning.Do(func() {
			s.log.Warn("the chain could not be read; payments wait", "payment", payment.ID, "cause", trouble)
		})
	}
	before := payment
	payment, err := s.change(ctx, payment.ID, func(payment *Payment, now time.Time) {
		payment.FirstBlock, payment.NextBlock = finding.Trail.First, finding.Trail.Next
		if finding.Trail.Hint != before.Hint {
			payment.Hint = finding.Trail.Hint
		}
		payment.meet(finding, now)
	})
	if database.Violates(err, "payments_receipt_once") {
		// The operator has credited this transfer by hand, so for this payment there is nothing left to find.
		return before, x402.Diverted, nil
	}
	if before.Status == Settling && before.Sends > 0 && (finding.Fate == x402.Paid || finding.Fate == x402.Unconfirmed) {
		s.endSettleOutage(ctx, before)
	}
	if err == nil && payment.Status != before.Status && (payment.Status != Paid || !before.Open()) {
		s.log.Warn("a payment did not go the usual way", "payment", payment.ID, "was", before.Status, "is", payment.Status, "detail", payment.Detail)
	}
	return payment, finding.Fate, err
}

// meet is the whole rule for what the chain's word does to a payment.
func (p *Payment) meet(finding x402.Finding, now time.Time) {
	finalCheck := !now.Before(p.deadline().Add(finalCheckAfter))
	switch fate := finding.Fate; {
	case p.Status == Paid:
	case fate == x402.Paid:
		p.end(Paid, "", now)
		p.TxHash, p.TxBlock, p.TxPosition = &finding.Receipt.Transaction, finding.Receipt.Block, finding.Receipt.Position
		p.PayerFault, p.DueAt = false, &now
	case p.Status != Settling && p.Status != Review:
	case fate == x402.Cancelled:
		p.blamePayer("the payer cancelled the authorization on chain", now)
	case fate == x402.Diverted:
		p.blamePayer("nonce consumed by a different authorization", now)
	case fate == x402.Expired && (p.Sends == 0 || finalCheck):
		// That is our delay or our facilitator's, and suspends nobody.
		p.end(Failed, "the gateway could not have it settled before it expired, through no fault of the payer's", now)
	case finalCheck:
		p.Status, p.Detail = Review, fmt.Sprintf("at the final check it was %s on chain", fate)
	}
}

func (p *Payment) blamePayer(detail string, now time.Time) {
	p.end(Failed, detail, now)
	p.PayerFault = true
}
