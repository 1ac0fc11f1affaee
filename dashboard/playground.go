package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// runWait is short, because the call's page goes on following it.
const runWait = 5 * time.Second

func (r *request) playground() (data, error) {
	callable := slices.DeleteFunc(r.Catalog.For(r.account.ID).All(), func(entry capabilities.Description) bool {
		return entry.UnavailableReason != ""
	})
	keys, err := r.keyLines()
	keys = slices.DeleteFunc(keys, func(key keyLine) bool { return key.Status != account.KeyActive })
	if r.api || err != nil {
		return data{"capabilities": callable, "keys": keys}, err
	}
	key, err := r.chosenKey(keys)
	if key.ID != "" && !slices.ContainsFunc(keys, func(each keyLine) bool { return each.ID == key.ID }) {
		keys = append(keys, key)
	}
	shown := data{"capabilities": callable, "keys": keys, "key": key}
	wanted := cmp.Or(r.form.Get("capability"), r.c.QueryParam("capability"), firstAllowed(callable, key.Key))
	if at := slices.IndexFunc(callable, func(entry capabilities.Description) bool { return entry.ID == wanted }); at >= 0 {
		shown["capability"], shown["fields"] = callable[at], fieldsOf(callable[at])
	} else {
		shown["unavailable"] = wanted
	}
	// Every address on the page then carries both, and so does the one that a form's reply is shown at.
	r.c.QueryParams().Set("capability", wanted)
	r.c.QueryParams().Set("key", key.ID)
	return shown, err
}

// chosenKey is the key that the person named, in whatever state it is. No other is ever chosen for them, unless they
// have named none and the account has only one.
func (r *request) chosenKey(active []keyLine) (keyLine, error) {
	id := cmp.Or(r.form.Get("key_id"), r.c.QueryParam("key"))
	if id == "" && len(active) == 1 {
		return active[0], nil
	}
	key, err := account.KeyInForce(r.DB.ORM(r.ctx), id)
	if refusal.Is(err, refusal.NotFound) || err == nil && key.AccountID != r.account.ID {
		return keyLine{}, nil
	}
	if err != nil {
		return keyLine{}, err
	}
	wallet, err := r.Accounts.Wallet(r.ctx, key.WalletID)
	return keyLine{Key: key, WalletName: wallet.Name}, err
}

// firstAllowed is the capability to begin with: a fetch if the key may make one. It is empty if nothing is on sale.
func firstAllowed(callable []capabilities.Description, key account.Key) (id string) {
	for _, entry := range callable {
		better := key.Allows(entry.ID) && (entry.ID == webfetch.ID || !key.Allows(id))
		if id == "" || better {
			id = entry.ID
		}
	}
	return id
}

// callRequest acts as one of the account's keys, and so under all of its limits.
func (r *request) callRequest() (asked invocation.Request, err error) {
	key, err := r.Accounts.Key(r.ctx, r.form.Get("key_id"))
	if refusal.Is(err, refusal.NotFound) || err == nil && key.AccountID != r.account.ID {
		err = refusal.Invalid("key_id", "must be one of this account's keys")
	}
	if err != nil {
		return asked, err
	}
	r.key = key
	entry, err := r.Catalog.For(r.account.ID).Find(r.form.Get("capability"))
	if err != nil {
		return asked, err
	}
	asked = invocation.Request{Caller: key.Caller(), Endpoint: entry.Description.ID, RequestID: r.id(), Input: []byte(cmp.Or(r.form.Get("input"), "{}"))}
	if !r.api {
		asked.Input, err = inputOf(fieldsOf(entry.Description), r.form)
	}
	if err == nil {
		asked.Input, err = strictjson.Normalize(asked.Input, r.JSONDepth)
	}
	if err == nil {
		asked.MaxCharge, err = r.optionalAmount("max_charge")
	}
	return asked, err
}

func (r *request) quote() (outcome, error) {
	asked, err := r.callRequest()
	if err != nil {
		return outcome{}, err
	}
	quote, err := r.Invocations.Quote(asked)
	if err != nil {
		return outcome{}, r.forChosenKey(err)
	}
	quoted := data{"hold": quote.Hold, "min_charge": quote.MinCharge, "worst_case": quote.WorstCase, "input": quote.Input, "tightened": quote.Tightened}
	if quoted["allowed"] = quote.Refusal == nil; quote.Refusal != nil {
		quoted["refusal"] = sentence(refusal.From(r.forChosenKey(quote.Refusal)).Message)
	}
	if r.api {
		return outcome{data: data{"quote": quoted}}, nil
	}
	shown, err := r.playground()
	return outcome{template: "playground", data: merged(shown, data{"quote": quoted})}, err
}

func (r *request) run() (outcome, error) {
	asked, err := r.callRequest()
	if err != nil {
		return outcome{}, err
	}
	// The form's token and its values make the idempotency key, so a double click buys one call.
	if asked.IdempotencyKey = "playground-" + digest(r.form.Encode())[:24]; r.api {
		asked.IdempotencyKey = r.c.Request().Header.Get("Idempotency-Key")
	}
	call, _, err := r.Invocations.Invoke(r.ctx, asked, runWait)
	return outcome{location: r.at("/calls/" + call.ID), data: data{"call": call}}, r.forChosenKey(err)
}

// forChosenKey rewords the refusal of a dead key, whose advice is for an agent that sent its secret.
func (r *request) forChosenKey(err error) error {
	if refusal.Is(err, refusal.KeyInvalid) {
		return refusal.New(refusal.KeyInvalid, "the key “%s” can no longer be used: choose an active one", r.key.Name)
	}
	return err
}
