package check

import "slices"

// checkChat holds the gateway to its word for a caller that had no idempotency key. Its tries may have made several
// calls, since one that ended for free leaves nothing to join.
func (c *checker) checkChat(chat Chat) {
	calls := c.callsByName[chat.Name]
	if len(chat.Received) == 0 && chat.Refusal == "" {
		c.report(Unanswered, chat.Name, "its client never learnt how it ended")
	}
	if chat.Refusal != "" && !slices.Contains(fairRefusals, chat.Refusal) {
		c.report(Misinformed, chat.Name, "it was refused as %s", chat.Refusal)
	}
	for _, answer := range chat.Received {
		call := c.callsByID[answer.ID]
		switch {
		case call.Name != chat.Name:
			c.report(Lost, answer.ID, "it answered %s, and the books have no such call of that request", chat.Name)
		case answer.Charged != call.Charged || answer.Reserved != call.Reserved || answer.Reply != call.Reply:
			c.report(Misinformed, call.ID, "its client was told %+v, and the books have %+v", answer, call)
		}
	}

	sendable := 0
	for _, call := range calls {
		if call.Key != chat.Key {
			c.report(Unasked, call.ID, "%s was not granted to %s", chat.Name, call.Key)
		}
		if call.ErrorCode != "cancelled" {
			sendable++
		}
		// The calls share the name of their visits, so each is known by the reply in its stored result.
		visits := slices.DeleteFunc(slices.Clone(c.Visits[chat.Name]), func(visit Visit) bool {
			return call.Reply == "" || visit.Reply != call.Reply
		})
		c.checkBill(Request{Name: chat.Name, Key: chat.Key}, call, visits)
	}
	if visits := len(c.Visits[chat.Name]); visits > sendable {
		c.report(Repeated, chat.Name, "upstreams saw it %d times, for %d calls", visits, sendable)
	}
	c.checkChatCharges(chat, calls)
}

// checkChatCharges lets a chat be charged once, or once for each answer that its client received.
func (c *checker) checkChatCharges(chat Chat, calls []Call) {
	paidFor := len(chat.Received) > 0
	for _, call := range calls {
		received := slices.ContainsFunc(chat.Received, func(answer Answer) bool { return answer.ID == call.ID })
		switch {
		case call.Charged == 0 || received:
		case !slices.Contains(chat.Named, call.ID):
			c.reportUndelivered(call)
		case paidFor:
			c.report(ChargedTwice, call.ID, "a retry of %s made another call in place of joining it", chat.Name)
		default:
			paidFor = true
		}
	}
}

func (c *checker) reportUndelivered(call Call) {
	c.report(Undelivered, call.ID, "it was charged %d, and the client of %s got neither it nor its id",
		call.Charged, call.Name)
}
