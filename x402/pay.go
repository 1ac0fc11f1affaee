package x402

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"math/big"
	"net/http"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/go-json-experiment/json"
)

// lifetimeMax bounds an authorization that a payer signs here, whatever the seller asks for.
const lifetimeMax = 15 * time.Minute

// ReadChallenge finds, in a 402 reply, the first offer of an exact payment in a known network's own USDC.
// It prefers the version 2 header to the version 1 body.
func ReadChallenge(header http.Header, body []byte) (Terms, Version, error) {
	if encoded := header.Get(ChallengeHeaderV2); encoded != "" {
		body, _ = base64.StdEncoding.DecodeString(encoded) // What does not decode will not parse.
	}
	var asked challenge
	if json.Unmarshal(body, &asked) != nil || asked.Version != V1 && asked.Version != V2 {
		return Terms{}, 0, errors.New("the reply is not an x402 challenge")
	}
	for _, offer := range asked.Accepts {
		var read fieldReader
		network, known := FindNetwork(offer.Network)
		asset := common.BytesToAddress(read.bytes("asset", offer.Asset, common.AddressLength))
		payTo := common.BytesToAddress(read.bytes("payTo", offer.PayTo, common.AddressLength))
		units := read.number("amount", cmp.Or(offer.Amount, offer.MaxAmountRequired))
		if read.err != nil || offer.Scheme != schemeExact || !known || asset != network.Token.Address {
			continue
		}
		return Terms{
			Network: network, PayTo: payTo, Amount: Dollars(units), TimeoutSec: offer.MaxTimeoutSeconds,
			Resource: cmp.Or(asked.Resource.URL, offer.Resource), Description: asked.Resource.Description,
			ValidUntil: offer.Extra.ValidUntil, DepositID: offer.Extra.DepositID, Ticket: offer.Extra.Ticket,
		}, asked.Version, nil
	}
	return Terms{}, 0, errors.New("the challenge has no offer to take an exact amount of USDC on a known network")
}

// Pay signs a new authorization for the terms. Each one is money, so resend a payment and never sign it again.
func Pay(terms Terms, version Version, key *ecdsa.PrivateKey, now time.Time) (payment Payment, err error) {
	lifetimeSec := min(int64(terms.TimeoutSec), int64(lifetimeMax/time.Second))
	signed := Authorization{
		From: crypto.PubkeyToAddress(key.PublicKey), To: terms.PayTo, Value: Units(terms.Amount),
		ValidAfter: new(big.Int), ValidBefore: big.NewInt(now.Unix() + max(lifetimeSec, 0)),
	}
	_, _ = rand.Read(signed.Nonce[:]) // It never fails.
	payment = Payment{
		Version: version, Network: terms.Network.ID(version), DepositID: terms.DepositID, Ticket: terms.Ticket,
		Authorization: signed,
	}
	payment.Signature, err = signed.Sign(terms.Network, key)
	return payment, err
}
