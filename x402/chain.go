package x402

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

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
	// Confirmations counts a transaction's own block, and LogRangeBlocks bounds one search of the logs,
	// which narrows by itself if the node allows less. Each must be at least 1.
	Confirmations, LogRangeBlocks uint64
}

// Chain reads payments from a network. It is the only witness to them, and is safe for concurrent use.
type Chain struct {
	config ChainConfig
	node   *node
}

// NewChain returns a Chain without contacting it.
func NewChain(config ChainConfig) (*Chain, error) {
	if config.Confirmations == 0 || config.LogRangeBlocks == 0 {
		return nil, errors.New("a chain needs at least 1 confirmation and 1 block to a range")
	}
	node, err := dial(config.HTTP, config.URL)
	node.logRange.blocks, node.logRange.limit = config.LogRangeBlocks, config.LogRangeBlocks
	return &Chain{config, node}, err
}

// WithConfirmations returns the same chain, believed after another number of blocks.
func (c *Chain) WithConfirmations(confirmations uint64) *Chain {
	other := *c
	other.config.Confirmations = max(confirmations, 1)
	return &other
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
	head, err := c.node.head(ctx)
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
	data := hashOf(function).Bytes()[:4]
	for _, word := range words {
		data = append(data, word.Bytes()...)
	}
	reply, err := c.node.call(ctx, at, common.Address{}, contractCall{token, data})
	if err == nil && len(reply) != common.HashLength {
		err = fmt.Errorf("%w: %s does not answer %s", ErrWrongToken, token, function)
	}
	return common.BytesToHash(reply), err
}

func (c *Chain) spent(ctx context.Context, at block, signed Authorization) (bool, error) {
	state, err := c.read(ctx, at, "authorizationState(address,bytes32)", wordOf(signed.From), signed.Nonce)
	return state != common.Hash{}, err
}
