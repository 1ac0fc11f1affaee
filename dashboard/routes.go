package dashboard

import (
	"net/http"
	"slices"
	"strings"
)

// access is who may use a route. The three roles are in the account that the path names.
type access string

const (
	anyone   access = "anyone"
	signedIn access = "signed in"
	viewer   access = "viewer"
	member   access = "member"
	owner    access = "owner"
	operator access = "operator"
)

// data is what a page shows, and what the API answers in its place.
type data map[string]any

// route is a page or an action.
type route struct {
	path   string
	access access
	// browserOnly keeps a token from what could make another way in.
	browserOnly bool

	template string
	read     func(*request) (data, error)

	// from is the page of an action's form, which a refusal shows again. Fields are all that the action takes.
	from   string
	fields []string
	act    func(*request) (outcome, error)
	// unlogged actions leave no line in the log, and are harmless to repeat.
	unlogged bool
}

func (r route) method() string {
	if r.act != nil {
		return http.MethodPost
	}
	return http.MethodGet
}

func page(path string, who access, template string, read func(*request) (data, error)) route {
	return route{path: path, access: who, template: template, read: read}
}

// action has its form on the page at from, and its own path is that with step added.
func action(from, step string, who access, fields string, act func(*request) (outcome, error)) route {
	return route{path: from + step, access: who, from: from, fields: strings.Fields(fields), act: act}
}

func unlogged(r route) route { r.unlogged = true; return r }

func forBrowsers(routes ...route) []route {
	for i := range routes {
		routes[i].browserOnly = true
	}
	return routes
}

func routes() []route {
	const (
		home       = "/accounts/:account"
		wallet     = home + "/wallets/:wallet"
		key        = home + "/keys/:key"
		call       = home + "/calls/:call"
		hook       = home + "/webhooks/:webhook"
		people     = home + "/people"
		customer   = "/operator/accounts/:account"
		keyFields  = "name capabilities daily_limit monthly_limit lifetime_limit max_charge expires_at delegate"
		playFields = "key_id capability max_charge input"
	)
	return slices.Concat(forBrowsers(
		page("/sign-in", anyone, "sign-in", (*request).signInPage),
		unlogged(action("/sign-in", "", anyone, "email password next", (*request).signIn)),
		page("/sign-in/code", anyone, "code", (*request).codePage),
		unlogged(action("/sign-in/code", "", anyone, "code next", (*request).finishSignIn)),
		page("/sign-up", anyone, "sign-up", (*request).signUpPage),
		unlogged(action("/sign-up", "", anyone, "email password", (*request).signUp)),
		page("/link/:secret", anyone, "link", (*request).linkPage),
		unlogged(action("/link/:secret", "", anyone, "email password", (*request).redeem)),

		page("/profile", signedIn, "profile", (*request).profile),
		unlogged(action("/profile", "/sign-out", signedIn, "", (*request).signOut)),
		action("/profile", "/password", signedIn, "current_password password revoke", (*request).changePassword),
		page("/profile/totp", signedIn, "totp", (*request).totpPage),
		action("/profile/totp", "", signedIn, "current_password code", (*request).enableTOTP),
		action("/profile", "/totp/disable", signedIn, "current_password", (*request).disableTOTP),
		action("/profile", "/tokens", signedIn, "name", (*request).createToken),
		action("/profile", "/tokens/:id/revoke", signedIn, "", (*request).revokeToken),
		page(home+"/keys/new", member, "new-key", (*request).keyChoices),
	), []route{
		page("", signedIn, "nowhere", (*request).home),
		page(home, viewer, "overview", (*request).overview),

		page(home+"/wallets", viewer, "wallets", (*request).wallets),
		action(home+"/wallets", "", member, "name amount", (*request).createWallet),
		page(wallet, viewer, "wallet", (*request).walletPage),
		action(wallet, "/fund", member, "amount", (*request).fund),
		action(wallet, "/withdraw", member, "amount", (*request).withdraw),
		action(wallet, "/freeze", member, "", (*request).freezeWallet),
		action(wallet, "/unfreeze", member, "", (*request).unfreezeWallet),

		page(home+"/keys", viewer, "keys", (*request).keys),
		{path: home + "/keys", access: member, from: home + "/keys/new", fields: strings.Fields("wallet_id " + keyFields), act: (*request).createKey},
		page(key, viewer, "key", (*request).keyPage),
		action(key, "", member, keyFields, (*request).editKey),
		action(key, "/pause", member, "", (*request).pauseKey),
		action(key, "/resume", member, "", (*request).resumeKey),
		action(key, "/rotate", member, "", (*request).rotateKey),
		action(key, "/revoke", member, "", (*request).revokeKey),

		page(home+"/webhooks", member, "webhooks", (*request).webhooks),
		action(home+"/webhooks", "", member, "url events balance_below", (*request).createWebhook),
		page(hook, member, "webhook", (*request).webhookPage),
		action(hook, "/test", member, "", (*request).testWebhook),
		action(hook, "/delete", member, "", (*request).deleteWebhook),
		action(hook, "/deliveries/:id/resend", member, "", (*request).resend),

		page(home+"/catalog", viewer, "catalog", (*request).catalog),
		page(home+"/catalog/:id", viewer, "capability", (*request).capability),
		page(home+"/playground", viewer, "playground", (*request).playground),
		unlogged(action(home+"/playground", "/quote", viewer, playFields, (*request).quote)),
		unlogged(action(home+"/playground", "/run", member, playFields, (*request).run)),

		page(home+"/calls", viewer, "calls", (*request).calls),
		page(home+"/calls.csv", viewer, "", (*request).exportCalls),
		page(call, viewer, "call", (*request).callPage),
		action(call, "/refund", operator, "", (*request).refund),
		page(home+"/refusals", viewer, "refusals", (*request).refusals),
		page(home+"/statement.csv", viewer, "", (*request).exportStatement),
		page(home+"/statement", viewer, "statement", (*request).statement),
		page(home+"/funding", viewer, "funding", (*request).funding),
		page(home+"/ledger.csv", viewer, "", (*request).exportLedger),

		page(people, viewer, "people", (*request).people),
		action(people, "/invitations", owner, "email role", (*request).invite),
		action(people, "/invitations/:id/withdraw", owner, "", (*request).withdrawInvitation),
		action(people, "/:id/role", owner, "role", (*request).setRole),
		action(people, "/:id/remove", owner, "", (*request).removePerson),
		page(home+"/log", viewer, "log", (*request).log),

		page("/operator", operator, "business", (*request).business),
		page("/operator/funding", operator, "funding", (*request).funding),
		page("/operator/accounts", operator, "accounts", (*request).accounts),
		action("/operator/accounts", "/invitations", operator, "email operator", (*request).invite),
		action("/operator/accounts", "/invitations/:id/withdraw", operator, "", (*request).withdrawInvitation),
		action("/operator/accounts", "/sign-up", operator, "open", (*request).setSignUp),
		page(customer, operator, "customer", (*request).customer),
		action(customer, "/adjust", operator, "direction amount reference kind undoes", (*request).adjust),
		action(customer, "/freeze", operator, "", (*request).freezeAccount),
		action(customer, "/unfreeze", operator, "", (*request).unfreezeAccount),
		action(customer, "/reset", operator, "email", (*request).resetUser),
		action(customer, "/demote", operator, "email", (*request).demote),
		page("/operator/operators", operator, "operators", (*request).operators),
		action("/operator/operators", "/:id/remove", operator, "", (*request).removeOperator),
		action("/operator/operators", "/:id/reset", operator, "", (*request).resetOperator),
		page("/operator/search", operator, "search", (*request).search),
		page("/operator/calls", operator, "calls", (*request).calls),
		page("/operator/calls.csv", operator, "", (*request).exportCalls),
		page("/operator/refusals", operator, "refusals", (*request).refusals),
		page("/operator/providers", operator, "providers", (*request).providers),
		page("/operator/capabilities", operator, "prices", (*request).prices),
		action("/operator/capabilities", "/:id", operator, "price markup_percent availability", (*request).setPrice),
		page("/operator/review", operator, "review", (*request).inbox),
		action("/operator/review", "/:id", operator, "action amount", (*request).decide),
		page("/operator/threats", operator, "threats", (*request).threats),
		action("/operator/threats", "/feeds/:id/sync", operator, "", (*request).syncFeed),
		action("/operator/threats", "/submissions/:id/approve", operator, "source", (*request).approveIndicator),
		action("/operator/threats", "/submissions/:id/reject", operator, "source", (*request).rejectIndicator),
		action("/operator/threats", "/withdraw", operator, "indicator", (*request).withdrawIndicator),
		page("/operator/chat", operator, "chat", (*request).chatPage),
		unlogged(action("/operator/chat", "", operator, "message history", (*request).sendMessage)),
		page("/operator/tools", operator, "tools", (*request).builtTools),
		action("/operator/tools", "/:id/approve", operator, "note", approveTool),
		action("/operator/tools", "/:id/reject", operator, "note", rejectTool),
		action("/operator/tools", "/:id/withdraw", operator, "note", withdrawTool),
		page("/operator/audit", operator, "audit", (*request).latestAudit),
		action("/operator/audit", "", operator, "", (*request).runAudit),
		page("/operator/log", operator, "log", (*request).log),
	})
}
