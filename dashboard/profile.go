package dashboard

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image/png"
	"strings"

	"github.com/agentpay/agentpay/app/identity"
)

const qrPixels = 196

func (r *request) profile() (data, error) {
	tokens, err := r.Identity.Tokens(r.ctx, r.user.ID)
	return data{"tokens": tokens}, err
}

func (r *request) changePassword() (outcome, error) {
	change := identity.PasswordChange{
		Current: r.form.Get("current_password"), New: r.form.Get("password"), RevokeIssued: r.form.Has("revoke"),
	}
	session, revoked, err := r.Identity.ChangePassword(r.ctx, r.user.User, change)
	if err != nil {
		return outcome{}, err
	}
	r.setSession(session)
	issued := "Any management tokens and unused links that they made still work."
	if change.RevokeIssued {
		issued = fmt.Sprintf("Revoked %s and %s.",
			counted(revoked.Tokens, "management token"), counted(revoked.Links, "unused link"))
	}
	return outcome{summary: "Changed their password, and signed out of every other browser. " + issued}, nil
}

func (r *request) totpPage() (data, error) {
	key, err := r.Identity.Enrolment(r.ctx, r.user.User)
	if err != nil {
		return nil, err
	}
	var picture bytes.Buffer
	code, err := key.Image(qrPixels, qrPixels)
	if err == nil {
		err = png.Encode(&picture, code)
	}
	return data{"secret": key.Secret(), "qr": template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(picture.Bytes()))}, err
}

func (r *request) enableTOTP() (outcome, error) {
	codes, err := r.Identity.EnableTOTP(r.ctx, r.user.User, r.form.Get("current_password"), r.form.Get("code"))
	return outcome{summary: "Turned two-step sign-in on.", location: pagesPrefix + "/profile", template: "secret", secrets: data{
		"title": "Save your recovery codes", "secret": strings.Join(codes, "\n"), "advice": "Each signs you in once if you lose your app.",
	}}, err
}

func (r *request) disableTOTP() (outcome, error) {
	err := r.Identity.DisableTOTP(r.ctx, r.user.User, r.form.Get("current_password"))
	return outcome{summary: "Turned two-step sign-in off."}, err
}

func (r *request) createToken() (outcome, error) {
	token, err := r.Identity.CreateOwnToken(r.ctx, *r.user, r.form.Get("name"))
	return outcome{summary: fmt.Sprintf("Created the management token “%s”.", token.Name), template: "secret", secrets: data{
		"title": "Copy your token", "secret": token.Secret, "advice": "Send it as a bearer token to " + r.PublicURL + apiPrefix + ". It can do all that you can, for a year.",
	}}, err
}

func (r *request) revokeToken() (outcome, error) {
	return outcome{summary: "Revoked a management token."}, r.Identity.RevokeToken(r.ctx, r.user.ID, r.c.Param("id"))
}
