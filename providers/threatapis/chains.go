package threatapis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/agentpay/agentpay/capabilities/threat"
)

// alchemyTraces are the chains on which Alchemy knows internal transfers.
var alchemyTraces = []string{"ethereum", "polygon", "base"}

var (
	errNoHistory       = errors.New("the reply is neither a history nor the lack of one")
	errExplorerRefused = errors.New("the explorer refused: check the key, and that its plan covers this chain")
)

// Chain reads code from a node, and history from the node if that is Alchemy's or else from an Explorer.
type Chain struct {
	Name string
	// ID is what the node must say that it is, before a counterparty is judged on it.
	ID       uint64
	Node     Service
	Alchemy  bool
	Explorer Explorer
}

// Explorer is an API of Etherscan's form, which Blockscout has too.
type Explorer struct {
	Service
	// Fixed holds the chain's id and the key.
	Fixed url.Values
	Limit *rate.Limiter
}

func call[Result any](ctx context.Context, node Service, method string, params ...any) (result Result, err error) {
	var reply struct {
		Result *Result
		Error  *struct{ Code int }
	}
	err = node.ask(ctx, request{body: map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": append([]any{}, params...)}}, &reply)
	if err != nil || reply.Error != nil || reply.Result == nil {
		return result, cmp.Or(err, fmt.Errorf("%s gave no result (error %d)", method, cmp.Or(reply.Error, &struct{ Code int }{}).Code))
	}
	return *reply.Result, nil
}

// Code is empty for a plain account.
func (c Chain) Code(ctx context.Context, address string) ([]byte, error) {
	text, err := call[string](ctx, c.Node, "eth_getCode", address, "latest")
	if err != nil {
		return nil, err
	}
	return hexutil.Decode(text)
}

// FirstTransfer counts tokens too, since an address that only uses x402 never sends a transaction.
func (c Chain) FirstTransfer(ctx context.Context, address string, internal bool) (*threat.Transfer, error) {
	kinds, first := []string{"txlist", "tokentx"}, c.Explorer.first
	if internal {
		kinds = []string{"txlistinternal"}
	}
	if c.Alchemy && internal && !slices.Contains(alchemyTraces, c.Name) {
		return nil, nil
	} else if c.Alchemy {
		kinds, first = []string{"toAddress", "fromAddress"}, func(ctx context.Context, address, side string) (*threat.Transfer, error) {
			return c.firstOnAlchemy(ctx, address, side, internal)
		}
	}
	var group errgroup.Group
	found := make([]*threat.Transfer, len(kinds))
	for i, kind := range kinds {
		group.Go(func() (err error) {
			found[i], err = first(ctx, address, kind)
			return err
		})
	}
	err := group.Wait()
	if found = slices.DeleteFunc(found, func(transfer *threat.Transfer) bool { return transfer == nil }); err != nil || len(found) == 0 {
		return nil, err
	}
	return slices.MinFunc(found, func(a, b *threat.Transfer) int { return cmp.Compare(a.Block, b.Block) }), nil
}

func (c Chain) firstOnAlchemy(ctx context.Context, address, side string, internal bool) (*threat.Transfer, error) {
	categories := []string{"external", "erc20", "erc721", "erc1155"}
	if internal {
		categories = []string{"internal"}
	}
	result, err := call[struct {
		Transfers *[]struct {
			BlockNum string
			Metadata struct{ BlockTimestamp string }
		}
	}](ctx, c.Node, "alchemy_getAssetTransfers", map[string]any{
		side: address, "fromBlock": "0x0", "toBlock": "latest", "order": "asc", "maxCount": "0x1", "withMetadata": true, "excludeZeroValue": false,
		"category": categories,
	})
	if err != nil || result.Transfers == nil {
		return nil, cmp.Or(err, errNoHistory)
	} else if len(*result.Transfers) == 0 {
		return nil, nil
	}
	first := (*result.Transfers)[0]
	transfer := &threat.Transfer{At: threat.ReadTime(first.Metadata.BlockTimestamp), Incoming: side == "toAddress"}
	if transfer.Block, err = hexutil.DecodeUint64(first.BlockNum); err != nil || transfer.At.IsZero() {
		return nil, errNoHistory
	}
	return transfer, nil
}

type explorerReply struct {
	Status, Message string
	Result          jsontext.Value
}

func (e Explorer) get(ctx context.Context, query url.Values) (reply explorerReply, err error) {
	if e.URL == "" {
		return reply, threat.ErrUnconfigured
	}
	maps.Copy(query, e.Fixed)
	if e.Limit.Wait(ctx) != nil {
		return reply, threat.ErrBusy
	}
	err = e.ask(ctx, request{query: query}, &reply)
	return reply, err
}

func (e Explorer) first(ctx context.Context, address, action string) (*threat.Transfer, error) {
	reply, err := e.get(ctx, url.Values{"module": {"account"}, "action": {action}, "address": {address}, "startblock": {"0"}, "page": {"1"}, "offset": {"1"}, "sort": {"asc"}})
	if err != nil {
		return nil, err
	}
	// A failure comes with HTTP 200 too, and has text where the list would be.
	var rows []struct {
		Time  string `json:"timeStamp"`
		Block string `json:"blockNumber"`
		From  string `json:"from"`
	}
	switch {
	case reply.Result.Kind() != '[' || json.Unmarshal(reply.Result, &rows) != nil:
		return nil, errExplorerRefused
	case len(rows) == 0 && (reply.Status == "1" || reply.Status == "0" && strings.HasPrefix(reply.Message, "No ")):
		return nil, nil
	case len(rows) == 0 || reply.Status != "1":
		return nil, errNoHistory
	}
	seconds, timeErr := strconv.ParseInt(rows[0].Time, 10, 64)
	block, err := strconv.ParseUint(rows[0].Block, 10, 64)
	if timeErr != nil || err != nil {
		return nil, errNoHistory
	}
	return &threat.Transfer{At: time.Unix(seconds, 0), Block: block, Incoming: !strings.EqualFold(rows[0].From, address)}, nil
}
