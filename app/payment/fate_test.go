package payment

import (
	"testing"
	"time"

	"github.com/agentpay/agentpay/x402"
)

func TestOnlyWhatThePayerDidOnChainIsHeldAgainstIt(t *testing.T) {
	claimed := time.Unix(1_800_000_000, 0)
	const soon, expired, finalCheck = time.Second, 8 * time.Minute, 13 * time.Minute
	for _, c := range []struct {
		from   Status
		fate   x402.Fate
		after  time.Duration
		want   Status
		blamed bool
	}{
		{Settling, x402.Cancelled, soon, Failed, true},
		{Settling, x402.Diverted, soon, Failed, true},
		{Settling, x402.Unused, soon, Settling, false},
		{Settling, x402.Unconfirmed, expired, Settling, false},
		{Settling, x402.Expired, expired, Settling, false},
		{Settling, x402.Expired, finalCheck, Failed, false},
		{Settling, x402.Unread, finalCheck, Review, false},
		{Released, x402.Cancelled, soon, Released, false},
		{Released, x402.Paid, soon, Paid, false},
		{Failed, x402.Paid, finalCheck, Paid, false},
		{Paid, x402.Cancelled, soon, Paid, false},
	} {
		payment := Payment{Status: c.from, Sends: 1, CreatedAt: claimed, ValidBefore: claimed.Add(7 * time.Minute)}
		payment.meet(x402.Finding{Fate: c.fate}, claimed.Add(c.after))
		if payment.Status != c.want || payment.PayerFault != c.blamed {
			t.Errorf("%+v became %s, and blamed is %t", c, payment.Status, payment.PayerFault)
		}
	}
}
