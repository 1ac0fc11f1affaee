package dashboard

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/identity"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/web"
)

// templates holds each page, with the layout and the parts. A fault in one is in the source, and panics.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(helpers).Option("missingkey=zero").ParseFS(web.Templates, "*.html"))
	pages := map[string]*template.Template{}
	files, _ := fs.Glob(web.Templates, "pages/*.html")
	for _, file := range files {
		pages[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(web.Templates, file))
	}
	return pages
})

// view is what a template is given.
type view struct {
	Data data
	User *identity.Actor
	// Account is the one in the path, or else the one that was last open. Base is the address of its pages.
	Account identity.Seat
	Seats   []identity.Seat
	Base    string
	// Left is the account that was open before this page, if that was another of the user's.
	Left *identity.Seat
	// Here is the page's own path.
	Here, PublicURL, Static string
	Notice, Problem         string
	Query                   url.Values

	request *request
	problem *refusal.Error
}

func (r *request) render(status int, name string, shown data, problem *refusal.Error) {
	v := view{
		Data: shown, User: r.user, Account: r.account, Seats: r.seats, Here: r.c.Request().URL.Path, Query: r.c.QueryParams(),
		PublicURL: r.PublicURL, Static: pagesPrefix + "/static/" + web.Version(), request: r, problem: problem,
	}
	if v.Account.ID == "" {
		v.Account = r.currentSeat()
	}
	v.Base = pagesPrefix + "/accounts/" + v.Account.ID
	if r.from != "" {
		v.Here = r.fill(r.from)
	}
	if v.InAccount() {
		v.Left = r.enterAccount()
	}
	if problem != nil {
		v.Problem = sentence(problem.Message)
		if r.fromPlayground() {
			v.Problem += " The request id is " + r.id() + "."
		}
	} else if r.user != nil {
		change, _ := r.journal.Get(r.ctx, r.user.Email, v.Query.Get("done")) // The page matters more than its notice.
		if v.Notice = change.Summary; v.Notice != "" && v.Query.Has("again") {
			v.Notice += " The form was sent twice and acted on once. A secret is shown only the first time."
		}
	}
	var page bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&page, "layout", v); err != nil {
		r.Log.Error("a page could not be rendered", "request", r.id(), "page", name, "error", err)
		http.Error(r.c.Response(), "The page could not be shown. Give the operator the request id "+r.id(), http.StatusInternalServerError)
		return
	}
	// Once a secret has been shown, its address is that of the page that comes next.
	address := strings.TrimSuffix(v.With(), "?")
	if next, named := shown["next"].(string); named && problem == nil && next != "" {
		address = next
	}
	if r.from != "" && r.redirectToReply(address, status, page.Bytes()) {
		return
	}
	_ = r.c.HTMLBlob(status, page.Bytes()) // It fails only if the browser has gone.
}

// InAccount reports whether the page is one of an account's own.
func (v view) InAccount() bool { return v.Account.ID != "" && strings.HasPrefix(v.Here, v.Base) }

// Seated reports whether the user belongs to the account, and does not just see it as an operator.
func (v view) Seated() bool { return v.request.seat(v.Account.ID) != nil }

// Outages lists, for an operator alone, the parts of taking x402 payments that are failing.
func (v view) Outages() []payment.Outage {
	if v.User == nil || !v.User.Operator {
		return nil
	}
	outages, _ := v.request.Inbox.Payments.Outages(v.request.ctx) // The page matters more than its notice.
	return outages
}

// Can reports whether the user's role in the account covers another.
func (v view) Can(role account.Role) bool { return v.Account.Role.Covers(role) }

// With is this page's address, with some parameters changed and starting from its top.
func (v view) With(pairs ...any) string {
	query := maps.Clone(v.Query)
	for _, passing := range []string{"done", "again", "before", "total"} {
		query.Del(passing)
	}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(fmt.Sprint(pair[0]), fmt.Sprint(pair[1]))
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return v.Here + "?" + query.Encode()
}

type link struct {
	Href, Text string
	Current    bool
}

// Link is an entry of the menu, which is current on the pages under it too unless it is the first of its group.
func (v view) Link(base, path, text string) link {
	return link{base + path, text, v.Here == base+path || path != "" && strings.HasPrefix(v.Here, base+path+"/")}
}

// form is a form on a page. If it is the one that was just sent, it keeps what was typed.
type form struct {
	Action, CSRF, Once string
	Sent               bool
	values             url.Values
	problem            *refusal.Error
}

// Form begins a form that posts to an address, or to any of several.
func (v view) Form(actions ...string) form {
	f := form{Action: actions[0], CSRF: v.request.csrf(), Once: rand.Text()}
	if sent := v.request.c.Request(); sent.Method == http.MethodPost && slices.Contains(actions, sent.URL.Path) {
		f.Sent, f.values, f.problem = true, v.request.form, v.problem
	}
	return f
}

// Value is what was typed in a field, or else its present value.
func (f form) Value(name string, present any) string {
	if f.Sent {
		return f.values.Get(name)
	}
	return fmt.Sprint(present)
}

// Checked is Value for a box.
func (f form) Checked(name, value string, present bool) bool {
	return f.Sent && slices.Contains(f.values[name], value) || !f.Sent && present
}

// field is a labelled input. Its options are type, value, hint, placeholder, autocomplete, optional and focus.
type field struct {
	ID, Name, Label, Value string
	Options                map[string]string
	Invalid                bool
}

// Field takes its options as names and values in turn.
func (f form) Field(name, label string, options ...any) field {
	made := field{ID: f.Once[:8] + "-" + name, Name: name, Label: label, Options: map[string]string{}}
	for pair := range slices.Chunk(options, 2) {
		made.Options[fmt.Sprint(pair[0])] = fmt.Sprint(pair[1])
	}
	if made.Options["type"] != "password" {
		made.Value = f.Value(name, made.Options["value"])
	}
	made.Invalid = f.problem != nil && f.problem.Details["field"] == name
	return made
}

// button is a form of one button. Style is a class, and Confirm a question to ask first.
type button struct {
	Form                 form
	Text, Style, Confirm string
}

// Button makes a form of one button.
func (v view) Button(action, text, style, confirm string) button {
	return button{v.Form(action), text, style, confirm}
}
