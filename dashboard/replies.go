package dashboard

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/agentpay/agentpay/internal/ids"
)

// A page that answers a POST makes Back and Reload offer to send the form again. So such a page, which has a refusal
// and what was typed, a quote or a secret, is stored for a moment and the browser is redirected to it. Any process
// can then serve it, once. It is sealed under a ticket in that address and the session's secret, neither of which is
// stored.
const (
	ticketParameter = "reply"
	replyLife       = time.Minute
	// Past these bounds the page is sent as the POST's own reply, which loses nothing but a quiet Back.
	repliesMax                           = 500
	replyBytesMax, strangerReplyBytesMax = 1 << 20, 16 << 10
)

// replyCipher takes an empty secret for a visitor with no cookie.
func replyCipher(ticket, sessionSecret string) cipher.AEAD {
	key := sha256.Sum256([]byte(digest("form reply", ticket, sessionSecret)))
	block, _ := aes.NewCipher(key[:])                // It fails only on a key of the wrong size.
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // It fails only on a cipher that is not AES.
	return sealer
}

// redirectToReply reports whether it has stored the page and sent the browser to an address for it.
func (r *request) redirectToReply(address string, status int, page []byte) bool {
	if len(page) > replyBytesMax || r.user == nil && len(page) > strangerReplyBytesMax {
		return false
	}
	ticket := rand.Text()
	stored := r.DB.ORM(r.ctx).Exec(`
		WITH lapsed AS (DELETE FROM form_replies WHERE expires_at <= now())
		INSERT INTO form_replies SELECT ?, ?, ?, now() + CAST(? AS interval)
		WHERE (SELECT count(*) FROM form_replies WHERE expires_at > now()) < ?`,
		ids.HashOf(ticket), status, replyCipher(ticket, r.secret).Seal(nil, nil, page, nil), replyLife, repliesMax)
	if stored.Error != nil || stored.RowsAffected == 0 {
		return false
	}
	return r.c.Redirect(http.StatusSeeOther, query(address, ticketParameter, ticket)) == nil
}

// serveReply reports whether the request's ticket opened a stored page, which it has then sent. With a ticket that
// is spent, as after Back, the address is just its ordinary page.
func (r *request) serveReply() bool {
	ticket := r.c.QueryParam(ticketParameter)
	if ticket == "" || r.api || r.c.Request().Method != http.MethodGet {
		return false
	}
	r.c.QueryParams().Del(ticketParameter)
	var stored struct {
		Status int
		Sealed []byte
	}
	orm, id := r.DB.ORM(r.ctx), ids.HashOf(ticket)
	read := orm.Raw(`SELECT status, sealed FROM form_replies WHERE id = ? AND expires_at > now()`, id).Scan(&stored)
	if read.Error != nil {
		return false
	}
	page, err := replyCipher(ticket, r.cookie()).Open(nil, nil, stored.Sealed, nil)
	if err != nil || orm.Exec(`DELETE FROM form_replies WHERE id = ?`, id).RowsAffected == 0 {
		return false
	}
	_ = r.c.HTMLBlob(stored.Status, page) // It fails only if the browser has gone.
	return true
}
