package invocation

import (
	"context"
	"sync"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Delivery follows one request until its reply has been sent. If the request made a call with no idempotency key,
// and ends without its answer, an identical request by the same key joins that call and pays nothing more.
// Its methods are safe for concurrent use, and do nothing on a nil Delivery.
type Delivery struct {
	service *Service
	// retry means that the client may have tried this request before.
	retry bool

	mu sync.Mutex
	// call is nil until the request has a call that only its reply can lead to, and again once that is recorded.
	call *trackedCall
	// outstanding means that whatever has been sent so far is not the answer.
	outstanding bool
	ended       bool
}

type trackedCall struct {
	store.Ref
	requestID string
	// waited means that the caller wanted the result in this reply, and has no use for the call otherwise.
	waited bool
}

type deliveryKey struct{}

// BeginDelivery returns the context to serve a request with. End must follow.
func (s *Service) BeginDelivery(ctx context.Context, retry bool) (context.Context, *Delivery) {
	delivery := &Delivery{service: s, retry: retry}
	return context.WithValue(ctx, deliveryKey{}, delivery), delivery
}

// DeliveryIn returns the delivery of the request that ctx belongs to, or nil.
func DeliveryIn(ctx context.Context) *Delivery {
	delivery, _ := ctx.Value(deliveryKey{}).(*Delivery)
	return delivery
}

// End records how the request ended. Sent means that its reply was written while the caller was there.
func (d *Delivery) End(sent bool) {
	call, outstanding := d.finish()
	switch {
	case call == nil:
	case sent && !outstanding:
		d.service.noteDeparture(store.Departure{CallID: call.ID, RequestID: call.requestID, Answered: true})
	default:
		d.service.abandon(call)
	}
}

// Abandon is End for a reply that will not have the answer. It reports whether the call was cancelled, for free.
func (d *Delivery) Abandon() (cancelled bool) {
	call, _ := d.finish()
	return call != nil && d.service.abandon(call)
}

func (d *Delivery) finish() (call *trackedCall, outstanding bool) {
	if d == nil {
		return nil, false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	call = d.call
	d.call, d.ended = nil, true
	return call, d.outstanding
}

func (d *Delivery) track(ref store.Ref, asked admission) {
	if d == nil {
		return
	}
	d.mu.Lock()
	d.call = &trackedCall{Ref: ref, requestID: asked.RequestID, waited: asked.wait > 0}
	ended := d.ended
	d.mu.Unlock()
	// MCP runs a tool apart from its request, which may have ended during the admission.
	if ended {
		d.Abandon()
	}
}

func (d *Delivery) setOutstanding(outstanding bool) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outstanding = outstanding
}

// abandon leaves a call to a retry. One that has not started is cancelled, unless a retry has joined it already.
func (s *Service) abandon(left *trackedCall) (cancelled bool) {
	s.noteDeparture(store.Departure{CallID: left.ID, RequestID: left.requestID})
	// A retry may follow at once. If this fails, the next heartbeat stores the departure.
	if s.storeDepartures(context.Background()) != nil || !left.waited {
		return false
	}
	cancelling := stepOn(left.Ref, func(b *batch, call *store.Call) error {
		if !unstarted(call) || b.AwaitedBy(call.ID) != left.requestID {
			return nil
		}
		return b.fail(call, refusal.New(refusal.Cancelled,
			"its request ended before the call started, so it was cancelled; nothing was charged"))
	})
	cancelling.needs.Awaited = true
	call, err := s.do(cancelling)
	return err == nil && call.ErrorCode == refusal.Cancelled
}
