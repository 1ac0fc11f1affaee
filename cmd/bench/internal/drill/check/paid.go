package check

import "slices"

// checkPaidCalls returns the chain's payments that are not those of calls.
func (c *checker) checkPaidCalls(chain []Payment) (others []Payment) {
	others = slices.Clone(chain)
	posted := map[string][]int64{}
	for _, posting := range c.books.Postings {
		if posting.Type == "call_payment" {
			posted[posting.Reference] = append(posted[posting.Reference], posting.Amount)
		}
	}
	for _, paid := range c.PaidCalls {
		at := slices.Index(others, Payment{paid.Submitted, paid.Payer, c.Tariff.Search})
		if at >= 0 {
			others = slices.Delete(others, at, at+1)
		}
		answer, call := paid.Answer, c.callsByID[paid.Answer.ID]
		switch {
		case at < 0:
			c.report(BadPayment, paid.Name, "the chain has no payment of its price in %q", paid.Submitted)
		case answer.Status != "succeeded" || !c.delivered(Request{Name: paid.Name}, answer.Reply):
			c.report(BadPayment, paid.Name, "its money arrived, and its client was told %+v", answer)
		case paid.Receipt != paid.Submitted || answer.Charged != c.Tariff.Search:
			c.report(BadPayment, paid.Name, "it was paid in %s, and its client was told %q and %+v",
				paid.Submitted, paid.Receipt, answer)
		case call.Name != paid.Name, call.Charged != answer.Charged,
			!slices.Equal(posted[call.ID], []int64{call.Charged}):
			c.report(BadPayment, paid.Name, "the books have %+v, and its payments are %v", call, posted[call.ID])
		}
		for _, made := range c.callsByName[paid.Name] {
			delete(posted, made.ID)
			if flow := c.flows[made.ID]; flow.charges > 0 || flow.held > 0 {
				c.report(ChargedTwice, made.ID, "it was paid on chain, and its wallet was also used")
			}
		}
	}
	for reference := range posted {
		c.report(BadPayment, reference, "it is booked as paid on chain, and no client signed for it")
	}
	return others
}
