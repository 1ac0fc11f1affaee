package x402

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/agentpay/agentpay/ledger/money"
)

const validSignatureFunction = "isValidSignature(bytes32,bytes)"

// undeployedSuffix ends an ERC-6492 signature.
var undeployedSuffix = bytes.Repeat([]byte{0x64, 0x92}, 16)

// What Chain.Check finds when a node serves something other than the network.
var (
	ErrWrongChain  = errors.New("the node serves another chain")
	ErrWrongToken  = errors.New("the asset is not a token with six decimals")
	ErrWrongDomain = errors.New("the token has another EIP-712 domain")
)

// ChainConfig says where a network is read, and how far it is trusted.
type ChainConfig struct {
	Network Network
	HTTP    *http.Client
	// URL is a JSON-RPC endpoint over HTTP or HTTPS.
	URL string
	// Confirmations counts a transaction's own block, and LogRangeBlocks bounds one search of the logs.
	// Each must be at least 1.
	Confirmations, LogRangeBlocks uint64
}

// Chain reads payments from a network. It is the only witness to them, and is safe for concurrent use.
type Chain struct {
	config ChainConfig
	node   node
}

// NewChain returns a Chain without contacting it.
func NewChain(config ChainConfig) (*Chain, error) {
	if config.Confirmations == 0 || config.LogRangeBlocks == 0 {
		return nil, errors.New("a chain needs at least 1 confirmation and 1 block to a range")
	}
	node, err := dial(config.HTTP, config.URL)
	return &Chain{config, node}, err
}

// Check compares the chain's id, and the token's decimals and domain, with the network's.
func (c *Chain) Check(ctx context.Context) error {
	network := c.config.Network
	var id hexutil.Uint64
	if err := c.node.ask(ctx, &id, "eth_chainId"); err != nil {
		return err
	}
	if uint64(id) != network.ChainID {
		return fmt.Errorf("%w: its id is %d, and %s has %d", ErrWrongChain, id, network.Name, network.ChainID)
	}
	head, err := c.node.block(ctx, "latest")
	if err != nil {
		return err
	}
	places, err := c.read(ctx, head, "decimals()")
	if err == nil && places != common.BigToHash(big.NewInt(decimals)) {
		return fmt.Errorf("%w: it has %s", ErrWrongToken, places.Big())
	}
	var separator common.Hash
	if err == nil {
		separator, err = c.read(ctx, head, "DOMAIN_SEPARATOR()")
	}
	switch {
	case contractFailed(err):
		return fmt.Errorf("%w: %w", ErrWrongToken, err)
	case err == nil && separator != network.DomainSeparator():
		return fmt.Errorf("%w than name %q and version %q", ErrWrongDomain, network.Token.Name, network.Token.Version)
	}
	return err
}

// read calls one of the token's view functions that returns one word.
func (c *Chain) read(ctx context.Context, at block, function string, words ...common.Hash) (common.Hash, error) {
	token := c.config.Network.Token.Address
	reply, err := c.node.call(ctx, at, common.Address{}, token, function, words...)
	if err == nil && len(reply) != common.HashLength {
		err = fmt.Errorf("%w: %s does not answer %s", ErrWrongToken, token, function)
	}
	return common.BytesToHash(reply), err
}

func (c *Chain) spent(ctx context.Context, at block, signed Authorization) (bool, error) {
	state, err := c.read(ctx, at, "authorizationState(address,bytes32)", wordOf(signed.From), signed.Nonce)
	return state != common.Hash{}, err
}

// Inspection is what one block says of a payment that has not been submitted.
type Inspection struct {
	Block uint64
	// Spent means that the nonce has been used or cancelled.
	Spent   bool
	Balance money.Money
	// BadSignature says why the token would reject the signature, in words that suit the payer. It is nil for a good one.
	BadSignature error
}

// Inspect judges a payment as the token would at the newest block, apart from its times.
func (c *Chain) Inspect(ctx context.Context, payment Payment) (found Inspection, err error) {
	signed := payment.Authorization
	head, err := c.node.block(ctx, "latest")
	if err != nil {
		return found, err
	}
	found.Block = uint64(head.Number)
	if found.Spent, err = c.spent(ctx, head, signed); err != nil {
		return found, err
	}
	balance, err := c.read(ctx, head, "balanceOf(address)", wordOf(signed.From))
	if err != nil {
		return found, err
	}
	found.Balance = Dollars(balance.Big())

	// Code decides which kind of signature counts, even for an EIP-7702 account whose own key made it.
	var code hexutil.Bytes
	switch err := c.node.ask(ctx, &code, "eth_getCode", signed.From, head.Number); {
	case err != nil:
		return found, err
	case bytes.HasSuffix(payment.Signature, undeployedSuffix):
		found.BadSignature = errors.New("it is an ERC-6492 wrapper, which USDC cannot check; deploy the wallet first")
	case len(code) == 0:
		found.BadSignature = signed.checkPlainSignature(c.config.Network, payment.Signature)
	default:
		accepted, err := c.walletAccepts(ctx, head, payment)
		if err != nil {
			return found, err
		}
		if !accepted {
			found.BadSignature = fmt.Errorf("the contract at %s does not accept it (EIP-1271)", signed.From)
		}
	}
	return found, nil
}

func (c *Chain) walletAccepts(ctx context.Context, at block, payment Payment) (bool, error) {
	const signatureOffset = 2 * common.HashLength
	network, signed := c.config.Network, payment.Authorization
	words := []common.Hash{
		signed.Digest(network), common.BigToHash(big.NewInt(signatureOffset)), common.BigToHash(big.NewInt(int64(len(payment.Signature)))),
	}
	for part := range slices.Chunk(payment.Signature, common.HashLength) {
		words = append(words, common.Hash(common.RightPadBytes(part, common.HashLength)))
	}
	reply, err := c.node.call(ctx, at, network.Token.Address, signed.From, validSignatureFunction, words...)
	if contractFailed(err) {
		return false, nil
	}
	// A wallet says yes by returning the function's own selector.
	return bytes.HasPrefix(reply, common.RightPadBytes(hashOf(validSignatureFunction).Bytes()[:4], common.HashLength)), err
}
