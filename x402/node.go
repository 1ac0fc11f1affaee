package x402

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"
)

const (
	nodeTimeMax       = 10 * time.Second
	nodeReplyBytesMax = 32 << 20
	// callGasMax bounds the work that a payer's contract can make the node do.
	callGasMax = 2_000_000
	// revertCode is the JSON-RPC error of a call that reverted.
	revertCode = 3
)

// node speaks JSON-RPC. It reads only the fields that it needs, because go-ethereum's own types refuse some
// of the blocks and receipts of layer 2 chains.
type node struct{ client *rpc.Client }

type block struct {
	Number    hexutil.Uint64
	Hash      common.Hash
	Timestamp hexutil.Uint64
}

type event struct {
	Address         common.Address
	Topics          []common.Hash
	Data            hexutil.Bytes
	LogIndex        hexutil.Uint64
	TransactionHash common.Hash
}

type receipt struct {
	Status          hexutil.Uint64
	TransactionHash common.Hash
	BlockNumber     hexutil.Uint64
	BlockHash       common.Hash
	Logs            []event
}

func dial(client *http.Client, url string) (node, error) {
	bounded := *client
	bounded.Transport = boundedReplies{cmp.Or(client.Transport, http.DefaultTransport)}
	connected, err := rpc.DialOptions(context.Background(), url, rpc.WithHTTPClient(&bounded)) // Over HTTP this sends nothing.
	return node{connected}, withoutURL(err)
}

type boundedReplies struct{ http.RoundTripper }

func (b boundedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, nodeReplyBytesMax)
	}
	return response, err
}

func (n node) ask(ctx context.Context, reply any, method string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeMax)
	defer cancel()
	err := withoutURL(n.client.CallContext(ctx, reply, method, args...))
	if refused, ok := errors.AsType[rpc.HTTPError](err); ok {
		err = fmt.Errorf("HTTP %d", refused.StatusCode) // Its body may repeat the key in the URL.
	}
	if err != nil {
		return fmt.Errorf("ask the chain for %s: %w", method, err)
	}
	return nil
}

// block takes a hexutil.Uint64 or "latest".
func (n node) block(ctx context.Context, number any) (block, error) {
	var found *block
	if err := n.ask(ctx, &found, "eth_getBlockByNumber", number, false); err != nil {
		return block{}, err
	}
	if found == nil {
		return block{}, fmt.Errorf("the node does not have block %v", number)
	}
	return *found, nil
}

// receipt returns nil unless the transaction is in the chain as the node now has it.
func (n node) receipt(ctx context.Context, transaction common.Hash) (*receipt, error) {
	var found *receipt
	if err := n.ask(ctx, &found, "eth_getTransactionReceipt", transaction); err != nil || found == nil {
		return nil, err
	}
	// A node may go on serving the receipt of a block that a reorganisation has replaced.
	if canonical, err := n.block(ctx, found.BlockNumber); err != nil || canonical.Hash != found.BlockHash {
		return nil, err
	}
	return found, nil
}

// events takes, for each place among the topics, the values that it may have. Nil allows any.
func (n node) events(ctx context.Context, contract common.Address, from, to uint64, topics ...[]common.Hash) (found []event, err error) {
	err = n.ask(ctx, &found, "eth_getLogs",
		map[string]any{"address": contract, "fromBlock": hexutil.Uint64(from), "toBlock": hexutil.Uint64(to), "topics": topics})
	return found, err
}

// call runs a view function at a numbered block, so that a node which lags gives an error and not a stale answer.
func (n node) call(ctx context.Context, at block, from, to common.Address, function string, words ...common.Hash) (reply hexutil.Bytes, err error) {
	data := hashOf(function).Bytes()[:4]
	for _, word := range words {
		data = append(data, word.Bytes()...)
	}
	err = n.ask(ctx, &reply, "eth_call",
		map[string]any{"from": from, "to": to, "data": hexutil.Bytes(data), "gas": hexutil.Uint64(callGasMax)}, at.Number)
	return reply, err
}

// contractFailed tells a contract's own failure from the node's.
func contractFailed(err error) bool {
	refused, ok := errors.AsType[rpc.Error](err)
	if !ok {
		return false
	}
	message := strings.ToLower(refused.Error())
	return refused.ErrorCode() == revertCode ||
		strings.Contains(message, "revert") || strings.Contains(message, "out of gas") || strings.Contains(message, "invalid opcode")
}
