package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
)

// paymentMethod returns nil for a call that the wallet pays for.
func (d door) paymentMethod(header http.Header) (*invocation.X402, error) {
	proof, byX402, err := wire.PaymentIn(header)
	if !byX402 {
		return nil, err
	}
	return &invocation.X402{Proof: proof, Resource: d.PublicURL + prefix + "/invocations"}, nil
}

// paymentWait waits by default, because a stock client gets one reply to its payment and cannot ask again.
func paymentWait(header http.Header) time.Duration {
	return time.Duration(cmp.Or(wire.PreferredWait(header), wire.WaitSecMax)) * time.Second
}
