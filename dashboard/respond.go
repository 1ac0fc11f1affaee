package dashboard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/journal"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// outcome is what an action did.
type outcome struct {
	// summary is for the log and for the next page, which is at location or else where the form was.
	summary, location string
	data              data
	// secrets are shown once, by the template, and are never stored.
	template string
	secrets  data
}

// redirect is the error of a page that is really another.
type redirect string

func (r redirect) Error() string { return "see " + string(r) }

var statuses = map[refusal.Code]int{
	refusal.NotFound: http.StatusNotFound, refusal.EndpointNotFound: http.StatusNotFound, refusal.Forbidden: http.StatusForbidden,
	refusal.MethodNotAllowed: http.StatusMethodNotAllowed, refusal.RateLimited: http.StatusTooManyRequests,
	refusal.Internal: http.StatusInternalServerError, refusal.ServiceUnavailable: http.StatusServiceUnavailable,
}

var titles = map[int]string{
	http.StatusNotFound: "This is not available", http.StatusForbidden: "You cannot do this",
	http.StatusUnprocessableEntity: "Check the address", http.StatusTooManyRequests: "Try again shortly",
}

func statusOf(refused *refusal.Error) int {
	return cmp.Or(statuses[refused.Code], http.StatusUnprocessableEntity)
}

// show answers a page, with the problem of the form that was just sent from it, if any.
func (r *request) show(to route, problem *refusal.Error) {
	shown, err := to.read(r)
	switch {
	case err != nil:
		r.fail(err)
	case to.template == "": // It has written a file.
	case r.api:
		r.answer(http.StatusOK, data{"success": true, "data": shown})
	case problem != nil:
		r.render(statusOf(problem), to.template, shown, problem)
	default:
		r.render(http.StatusOK, to.template, shown, nil)
	}
}

func (r *request) perform(to route) {
	// A browser drops its first request on a double click, and that must not leave a change half made.
	r.ctx = context.WithoutCancel(r.ctx)
	var done outcome
	err := r.readForm(to)
	if err == nil {
		err = r.checkOrigin(to)
	}
	if err == nil && to.unlogged {
		done, err = r.act(to)
	} else if err == nil {
		done, err = r.actOnce(to)
	}
	switch {
	case err != nil && !r.api:
		r.showRefused(to, err)
	case err != nil:
		r.fail(err)
	case r.api:
		r.answer(http.StatusOK, data{"success": true, "message": done.summary, "data": merged(done.data, done.secrets)})
	case r.c.Response().Committed: // It has answered as it went.
	case done.template != "":
		r.render(http.StatusOK, done.template, merged(done.data, done.secrets, data{"next": done.location}), nil)
	default:
		_ = r.c.Redirect(http.StatusSeeOther, done.location) // It fails only on a status that is no redirect.
	}
}

// act checks the asker's rights once more. The body may have taken a minute to arrive, and a right that ended
// meanwhile must not be used.
func (r *request) act(to route) (outcome, error) {
	if err := r.admit(to); err != nil {
		return outcome{}, err
	}
	return to.act(r)
}

// showRefused shows the page of an action's form again, unless that is no longer open to the asker.
func (r *request) showRefused(action route, cause error) {
	all := routes()
	page := all[slices.IndexFunc(all, func(page route) bool { return page.path == action.from && page.read != nil })]
	refused := r.explain(cause)
	if err := r.admit(page); err != nil {
		r.fail(err)
		return
	}
	r.show(page, refused)
}

// actOnce logs an action. Each rendering of a form has a token, so the same values sent twice from it act once.
func (r *request) actOnce(to route) (done outcome, err error) {
	path, values := r.c.Request().URL.Path, maps.Clone(r.form)
	// A hash of a password does not belong in the log.
	maps.DeleteFunc(values, func(name string, _ []string) bool { return strings.HasSuffix(name, "password") })
	change := journal.Change{Actor: r.user.Email, AccountID: r.account.ID, Summary: "Began " + path, RequestHash: digest(path, values.Encode())}
	if key := r.c.Request().Header.Get("Idempotency-Key"); r.api && key != "" {
		change.Once = new(digest(r.user.ID, key))
	} else if r.form.Get("once") != "" {
		change.Once = new(digest(r.user.ID, change.RequestHash))
	}
	change, repeated, err := r.journal.Do(r.ctx, change, func(change *journal.Change) (err error) {
		if done, err = r.act(to); err != nil {
			return err
		}
		reply, _ := encode(done.data) // Then a repeat has only the summary.
		change.Summary, change.Reply, change.Location = done.summary, string(reply), cmp.Or(done.location, r.fill(to.from))
		return nil
	})
	if done.location = change.Location + "?done=" + change.ID; repeated && err == nil {
		var reply map[string]jsontext.Value
		_ = json.Unmarshal([]byte(change.Reply), &reply) // It is ours, or empty.
		done.summary, done.location, done.data = change.Summary, done.location+"&again=1", data{"repeated": true}
		for name, value := range reply {
			done.data[name] = value
		}
	}
	return done, err
}

// fill makes a route's path into an address, with this request's ids.
func (r *request) fill(pattern string) string {
	for _, name := range r.c.ParamNames() {
		pattern = strings.Replace(pattern, ":"+name, url.PathEscape(r.c.Param(name)), 1)
	}
	return pagesPrefix + pattern
}

func (r *request) fail(err error) {
	if elsewhere, ok := errors.AsType[redirect](err); ok {
		_ = r.c.Redirect(http.StatusFound, string(elsewhere)) // It fails only on a status that is no redirect.
		return
	}
	switch refused := r.explain(err); {
	case r.c.Response().Committed:
		panic(http.ErrAbortHandler) // A file that breaks off must not pass for a whole one.
	case r.api:
		// The contract has the management API answer its refusals with HTTP 200.
		status := http.StatusOK
		if refused.Code == refusal.NotSignedIn {
			status = http.StatusUnauthorized
		}
		r.answer(status, merged(refused.Details, data{"success": false, "code": refused.Code, "message": refused.Message, "request_id": r.id()}))
	case refused.Code == refusal.NotSignedIn:
		signIn := pagesPrefix + "/sign-in"
		if next := r.c.Request().URL.RequestURI(); r.from != "" {
			signIn = query(signIn, "next", r.fill(r.from), "unsent", "1")
		} else if next != pagesPrefix {
			signIn = query(signIn, "next", next)
		}
		_ = r.c.Redirect(http.StatusSeeOther, signIn)
	default:
		r.render(statusOf(refused), "problem", data{"status": cmp.Or(titles[statusOf(refused)], "Something went wrong"), "message": sentence(refused.Message)}, nil)
	}
}

func (r *request) explain(err error) *refusal.Error {
	refused := refusal.From(err)
	switch {
	case refused != nil:
	case errors.Is(err, echo.ErrNotFound):
		refused = refusal.From(notFound())
	case errors.Is(err, echo.ErrMethodNotAllowed):
		refused = refusal.New(refusal.MethodNotAllowed, "pages are read with GET, and actions are sent with POST")
	case database.Transient(err) || database.LockTimedOut(err):
		refused = refusal.New(refusal.ServiceUnavailable, "the database did not answer in time: check whether anything changed, then try again").Because(err)
	default:
		refused = refusal.New(refusal.Internal, "the gateway failed: give its operator the request id %s", r.id()).Because(err)
	}
	if cause := errors.Unwrap(refused); cause != nil && r.ctx.Err() == nil {
		r.Log.Error("request failed", "request", r.id(), "route", r.c.Path(), "error", cause)
	}
	r.keepRefusal(refused)
	return refused
}

func (r *request) answer(status int, body data) {
	text, err := encode(body)
	if err != nil {
		r.fail(err)
		return
	}
	_ = r.c.JSONBlob(status, append(text, '\n')) // It fails only if the caller has gone.
}

func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func merged(parts ...data) data {
	whole := data{}
	for _, part := range parts {
		maps.Copy(whole, part)
	}
	return whole
}
