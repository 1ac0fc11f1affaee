package report

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// admissionTimeMax is how long after a request arrives its call's id can be made: the time to read its body.
const admissionTimeMax = time.Minute

// Position is what the operator owes against what came in. Paid + USDC + Promotional = Owed + Revenue.
type Position struct {
	Paid money.Money `json:"paid"`
	USDC money.Money `json:"usdc" gorm:"column:usdc"`
	// PerCall is the part of USDC that was not deposited.
	PerCall     money.Money `json:"usdc_per_call"`
	Promotional money.Money `json:"promotional"`
	Owed        money.Money `json:"owed"`
	Revenue     money.Money `json:"revenue"`
}

// Received is the real money.
func (p Position) Received() money.Money { return p.Paid.Add(p.USDC) }

// Position is one statement, so its figures are of one instant.
func (r Reports) Position(ctx context.Context) (position Position, err error) {
	err = r.DB.ORM(ctx).Raw(`
		SELECT paid, promotional, deposited + by_call AS usdc, by_call AS per_call, revenue,
			(SELECT coalesce(sum(main_balance), 0) FROM accounts) + (SELECT coalesce(sum(available + held), 0) FROM wallets) AS owed
		FROM (
			SELECT coalesce(sum(granted) FILTER (WHERE paid.reference IS NOT NULL), 0) AS paid,
				coalesce(sum(granted) FILTER (WHERE paid.reference IS NULL), 0) AS promotional,
				coalesce(sum(amount) FILTER (WHERE type = 'deposit_credit'), 0) AS deposited
			FROM postings LEFT JOIN paid_adjustments paid USING (reference), LATERAL (SELECT CASE 'grants' WHEN debit THEN amount WHEN credit THEN -amount END AS granted) own
			WHERE ` + apartFromCalls + `) funded,
			(SELECT coalesce(sum(charged - refunded), 0) AS revenue, coalesce(sum(charged) FILTER (WHERE source = 'x402'), 0) AS by_call
			FROM usage WHERE account_id = '') sold`).Scan(&position).Error
	return position, err
}

// AccountLine is a line in the list of accounts.
type AccountLine struct {
	account.Account
	InWallets money.Money `json:"in_wallets"`
	CreatedAt time.Time   `json:"created_at"`
}

// Accounts returns a page of the accounts whose name has some text in it, in order of name, after a name.
func (r Reports) Accounts(ctx context.Context, text, after string) (page []AccountLine, err error) {
	err = r.DB.ORM(ctx).Raw(`
		SELECT *, (SELECT coalesce(sum(available + held), 0) FROM wallets WHERE account_id = accounts.id) AS in_wallets
		FROM accounts WHERE name > ? AND strpos(name, ?) > 0 ORDER BY name LIMIT ?`, after, strings.ToLower(text), PageSize).Scan(&page).Error
	return page, err
}

// Deposit is a line in a wallet's deposits.
type Deposit struct {
	ID          string      `json:"id"`
	Amount      money.Money `json:"amount"`
	Status      string      `json:"status"`
	Network     string      `json:"network"`
	Payer       string      `json:"payer"`
	Transaction string      `json:"tx_hash,omitzero"`
	CreatedAt   time.Time   `json:"created_at"`
}

// Deposits returns a page of a wallet's deposits that have had a payment, below an id if given, newest first.
func (r Reports) Deposits(ctx context.Context, walletID, before string) (page []Deposit, err error) {
	err = r.DB.ORM(ctx).Raw(`
		SELECT deposits.id, deposits.amount, deposits.created_at, terms->'network'->>'name' AS network,
			'0x' || encode(payer, 'hex') AS payer, '0x' || encode(tx_hash, 'hex') AS transaction,
			CASE WHEN credited_at IS NOT NULL THEN 'credited' WHEN status = 'review' THEN 'manual_review' WHEN status = 'failed' THEN 'failed' ELSE 'settling' END AS status
		FROM deposits JOIN payments ON payments.id = payment_id
		WHERE deposits.wallet_id = ? AND deposits.id < ? AND status NOT IN ('claimed', 'released') ORDER BY deposits.id DESC LIMIT ?`,
		walletID, cmp.Or(before, "dep_g"), PageSize).Scan(&page).Error
	return page, err
}

// Hit is something that a search found. For a deposit, WalletID is where to see it.
type Hit struct {
	Kind        string `json:"kind"`
	ID          string `json:"id"`
	Label       string `json:"label"`
	AccountID   string `json:"account_id"`
	AccountName string `json:"account_name"`
	WalletID    string `json:"wallet_id,omitzero"`
}

// Search finds things in any account by an id, a request id, a transaction hash, a key's fingerprint or an address.
func (r Reports) Search(ctx context.Context, text string) (hits []Hit, err error) {
	const (
		calls    = `SELECT 'call' AS kind, id, endpoint AS label, account_id, wallet_id FROM invocations WHERE `
		keys     = `SELECT 'key' AS kind, id, name AS label, account_id, wallet_id FROM agent_keys WHERE `
		deposits = `SELECT 'deposit' AS kind, id, amount::text AS label, account_id, wallet_id FROM deposits WHERE `
	)
	text = strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), "…", "..."))
	values := map[string]any{"text": text, "limit": PageSize}
	var query string
	var hash common.Hash
	switch prefix, _, _ := strings.Cut(text, "_"); {
	case text == "":
		return nil, nil
	case ids.Valid("req", text):
		// A call's id is made just after its request's, and both begin with the time, so this needs no index of its own.
		values["first"], values["last"] = ids.At("inv", ids.Time(text)), ids.At("inv", ids.Time(text).Add(admissionTimeMax))
		query = calls + `id BETWEEN @first AND @last AND request_id = @text ORDER BY id LIMIT 1`
	case hash.UnmarshalText([]byte("0x"+strings.TrimPrefix(text, "0x"))) == nil, prefix == "pay":
		values["hash"] = hash
		const paying = `FROM payments WHERE tx_hash = @hash OR id = @text`
		query = calls + `id IN (SELECT reference ` + paying + `) UNION ALL ` + deposits + `payment_id IN (SELECT id ` + paying + `)`
	case prefix == "agk":
		values["text"], query = account.Fingerprint(text), keys+`fingerprint = @text`
	default:
		query = calls + `id = @text UNION ALL ` + calls + `request_id = @text AND left(request_id, 4) <> 'req_'
			UNION ALL ` + keys + `id = @text UNION ALL ` + deposits + `id = @text
			UNION ALL SELECT 'wallet', id, name, account_id, id FROM wallets WHERE id = @text
			UNION ALL SELECT 'account', id, name, id, '' FROM accounts WHERE id = @text OR strpos(name, @text) > 0
				OR id IN (SELECT account_id FROM memberships JOIN users ON users.id = user_id WHERE email = @text)`
	}
	err = r.DB.ORM(ctx).Raw(`SELECT found.*, (SELECT name FROM accounts WHERE id = account_id) AS account_name FROM (`+query+`) found LIMIT @limit`, values).Scan(&hits).Error
	if err != nil {
		return nil, fmt.Errorf("search: %w", err)
	}
	return hits, nil
}

// ScheduledAudit is the latest of the audits that run by themselves.
type ScheduledAudit struct {
	RanAt    time.Time        `json:"ran_at"`
	Findings []ledger.Finding `json:"findings" gorm:"serializer:json"`
}

// ScheduledAudit returns what the latest one found.
func (r Reports) ScheduledAudit(ctx context.Context) (latest ScheduledAudit, err error) {
	err = r.DB.ORM(ctx).Raw(`SELECT ran_at, findings FROM scheduled_audit`).Scan(&latest).Error
	return latest, err
}
