package api

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/deposit"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
)

const depositPath = prefix + "/wallet/deposit"

var depositSchema = strictjson.MustCompile(`{
	"type": "object",
	"additionalProperties": false,
	"properties": {"amount": {"type": ["string", "null"], "description": "Dollars in quotes, such as \"10.00\"."}}
}`)

// depositReply has an Error that says what to do about a deposit that is not credited.
type depositReply struct {
	deposit.Deposit
	purchase
	Error map[string]any `json:",embed"` //nolint:staticcheck // It does not know this option of json v2 yet.
}

func (d door) deposit(c echo.Context, key account.Key) error {
	found, err := d.Deposits.Get(c.Request().Context(), key.Caller(), c.Param("id"))
	return wire.AnswerOK(c, found, err)
}

func (d door) payDeposit(c echo.Context, key account.Key) error {
	request, err := d.readDeposit(c, key)
	if err != nil {
		return err
	}
	paid, err := d.Deposits.Pay(c.Request().Context(), request)
	if err != nil {
		return err
	}
	return d.answerDeposit(c, paid, purchase{})
}

func (d door) answerDeposit(c echo.Context, paid deposit.Deposit, bought purchase) error {
	header := c.Response().Header()
	header.Set(echo.HeaderLocation, depositPath+"/"+paid.ID)
	if paid.Status == deposit.Credited {
		d.AddReceipt(header, paid.Payment)
		return wire.Answer(c, http.StatusOK, depositReply{paid, bought, nil})
	}
	status, why := http.StatusForbidden, refusal.New(refusal.PaymentFailed, "the payment failed (%s), and nothing was credited", paid.Reason)
	if paid.Status != deposit.Failed {
		header.Set(echo.HeaderRetryAfter, strconv.Itoa(wire.RetryAfterSec))
		status, why = http.StatusAccepted, refusal.New(refusal.DepositUnknown,
			"the chain has not shown the payment yet, and the wallet is credited as soon as it does: do not sign again, and GET %s/%s", depositPath, paid.ID)
	}
	return wire.Answer(c, status, depositReply{paid, bought, wire.ErrorBody(why.With("request_id", wire.RequestID(c)))})
}

func (d door) readDeposit(c echo.Context, key account.Key) (request deposit.Request, err error) {
	header := c.Request().Header
	request = deposit.Request{Caller: key.Caller(), ID: c.Param("id"), URL: d.PublicURL + depositPath, Wait: paymentWait(header)}
	if request.ID == "" && strings.HasPrefix(c.Path(), depositPath+"/") {
		return request, echo.ErrNotFound
	}
	if request.Proof, err = wire.ProofIn(header); err != nil || request.ID != "" {
		return request, err
	}
	if request.IdempotencyKey, err = wire.Single(header, wire.IdempotencyHeader); err == nil && request.IdempotencyKey != "" {
		err = d.Invocations.CheckIdempotencyKey(request.IdempotencyKey)
	}
	if err == nil {
		request.Amount, err = d.readAmount(c)
	}
	return request, err
}

// readAmount returns nil if the body, or the amount in it, is left out.
func (d door) readAmount(c echo.Context) (*money.Money, error) {
	body, err := d.ReadBody(c)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return nil, err
	}
	var asked struct {
		Amount *string `json:"amount"`
	}
	if err := d.Decode(body, depositSchema, &asked); err != nil || asked.Amount == nil {
		return nil, err
	}
	return wire.ParseAmount("amount", *asked.Amount)
}
