package api

import (
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

type walletReply struct {
	ID        string      `json:"id"`
	Name      string      `json:"name"`
	Currency  string      `json:"currency"`
	Available money.Money `json:"available"`
	Held      money.Money `json:"held"`
	Status    string      `json:"status"`
}

type ledgerLine struct {
	ID             string       `json:"id"`
	Type           ledger.Type  `json:"type"`
	Amount         money.Money  `json:"amount"`
	AvailableAfter *money.Money `json:"available_after"`
	HeldAfter      *money.Money `json:"held_after"`
	InvocationID   string       `json:"invocation_id,omitzero"`
	TransferID     string       `json:"transfer_id,omitzero"`
	DepositID      string       `json:"deposit_id,omitzero"`
	CreatedAt      int64        `json:"created_at"`
}

func (d door) key(c echo.Context, key account.Key) error {
	standing, err := d.Standing(c.Request().Context(), key)
	return wire.AnswerOK(c, standing, err)
}

func (d door) wallet(c echo.Context, key account.Key) error {
	wallet, err := d.Accounts.Wallet(c.Request().Context(), key.WalletID)
	return wire.AnswerOK(c, walletReply{wallet.ID, wallet.Name, "USD", wallet.Available, wallet.Held, wallet.Status()}, err)
}

func (d door) ledger(c echo.Context, key account.Key) error {
	_, asked, err := readQuery(c)
	if err != nil {
		return err
	}
	postings, total, err := d.Accounts.Statement(c.Request().Context(), key.WalletID, asked.offset(), asked.Size)
	lines := make([]ledgerLine, len(postings))
	for i, posting := range postings {
		lines[i] = lineOf(posting)
	}
	return wire.AnswerOK(c, pageOf(lines, total, asked), err)
}

func lineOf(posting ledger.Posting) ledgerLine {
	line := ledgerLine{
		ID: "led_" + strconv.FormatInt(posting.ID, 10), Type: posting.Type, Amount: posting.Amount,
		AvailableAfter: posting.AvailableAfter, HeldAfter: posting.HeldAfter, CreatedAt: posting.CreatedAt.Unix(),
	}
	switch posting.Type {
	case ledger.TransferCredit, ledger.TransferDebit:
		line.TransferID = posting.Reference
	case ledger.DepositCredit:
		line.DepositID = posting.Reference
	default:
		line.InvocationID = posting.Reference
	}
	return line
}
