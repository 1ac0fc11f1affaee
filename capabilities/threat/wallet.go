package threat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	noHistoryLife  = 10 * time.Minute
	newWalletDays  = 7
	delegationSize = 23
)

// ChainIDs are the chains that a wallet's age can be asked on.
var ChainIDs = map[string]uint64{"base": 8453, "ethereum": 1, "arbitrum": 42161, "optimism": 10, "polygon": 137, "bsc": 56}

var (
	delegationPrefix = []byte{0xef, 0x01, 0x00}

	evmArgument   = argument{name: "address", code: refusal.InvalidAddress, expected: "0x and exactly 40 hex digits, in any case", example: fixtureWallet + "02"}
	chainArgument = argument{
		name: "chain", code: refusal.InvalidChain, optional: true, expected: "base (the default), ethereum, arbitrum, optimism, polygon or bsc", example: "base",
	}
)

var walletAgeTool = tool{
	name: "check_wallet_age", title: "Wallet Age", provider: onLookups, output: schemaOf[walletAge](),
	description: "Find when an EVM wallet first appeared on a chain, and whether it is a contract or is delegated",
	arguments:   []argument{evmArgument, chainArgument},
	read: reading(func(input struct {
		Address string `json:"address"`
		Chain   string `json:"chain"`
	}) (question, error) {
		address := strings.ToLower(Pasted(input.Address))
		if !evmAddress.MatchString(address) {
			return question{}, evmArgument.invalid("is not a valid EVM address")
		}
		chain, err := readChain(input.Chain)
		return question{isFixtureWallet(address, "01", "02", "03", "04"), func(ctx context.Context, q *inquiry) (answer, error) { return q.walletAge(ctx, address, chain) }}, err
	}),
}

func readChain(typed string) (string, error) {
	chain := cmp.Or(strings.ToLower(Pasted(typed)), "base")
	if ChainIDs[chain] == 0 {
		return "", chainArgument.invalid("is not a supported chain")
	}
	return chain, nil
}

type walletAge struct {
	Address    string  `json:"address"`
	Chain      string  `json:"chain"`
	Found      bool    `json:"found"`
	FirstSeen  *string `json:"first_seen"`
	AgeDays    *int    `json:"age_days"`
	Block      *uint64 `json:"first_seen_block"`
	Direction  *string `json:"first_direction"`
	IsContract *bool   `json:"is_contract"`
	Delegated  *bool   `json:"delegated"`
	Delegate   *string `json:"delegate_address"`
	Note       string  `json:"note"`
	Source     string  `json:"source"`
	Cached     bool    `json:"cached"`
	Findings
}

type history struct {
	first   *Transfer
	partial bool
}

func (h history) life() time.Duration {
	switch {
	case h.partial:
		return 0
	case h.first == nil:
		return noHistoryLife
	}
	return forEver
}

func (q *inquiry) walletAge(ctx context.Context, address, chain string) (*walletAge, error) {
	// Internal transfers may use up one timeout and still leave an answer.
	transfers := source{"on-chain transfer history", "threat.chains." + chain, 2}
	result := &walletAge{Address: address, Chain: chain, Source: transfers.label, Note: "This is history on one chain, and says nothing of who owns the address."}
	var past history
	var code Findings
	var err error
	Together(func() {
		err = q.consult(ctx, &result.Findings, transfers, func(ctx context.Context) (fetchedAt time.Time, err error) {
			past, fetchedAt, err = remember(q, chain+address, history.life, func() (history, error) { return q.history(ctx, address, chain) })
			result.Cached = !fetchedAt.IsZero()
			return fetchedAt, err
		})
	}, func() { code = q.readCode(ctx, result) })
	if err != nil {
		return result, unavailable(transfers, result.Findings)
	}
	if result.Found = past.first != nil; result.Found {
		direction := "out"
		if past.first.Incoming {
			direction = "in"
		}
		result.FirstSeen, result.AgeDays = stamp(past.first.At), new(q.daysSince(past.first.At))
		result.Block, result.Direction = &past.first.Block, &direction
	}
	switch {
	case past.partial:
		result.find(walletAgePartial)
	case !result.Found:
		result.find(walletNoHistory)
	case *result.AgeDays < newWalletDays:
		result.find(walletNew)
	}
	result.merge(code)
	return result, nil
}

func (q *inquiry) history(ctx context.Context, address, chain string) (past history, err error) {
	reader := q.Chains[chain]
	if reader == nil {
		return past, ErrUnconfigured
	}
	ctx, cancel := context.WithTimeout(ctx, q.Timeout)
	defer cancel()
	var internal *Transfer
	var internalErr error
	Together(func() { past.first, err = reader.FirstTransfer(ctx, address, false) }, func() { internal, internalErr = reader.FirstTransfer(ctx, address, true) })
	if past.partial = internalErr != nil; internal != nil && (past.first == nil || internal.Block < past.first.Block) {
		past.first = internal
	}
	if past.first == nil {
		err = cmp.Or(err, internalErr) // Or an outage would read as a new wallet.
	}
	return past, err
}

// readCode is never cached, since an owner can delegate at any time.
func (q *inquiry) readCode(ctx context.Context, result *walletAge) (found Findings) {
	_ = q.consult(ctx, &found, source{"on-chain code", "threat.chains." + result.Chain, 1}, func(ctx context.Context) (time.Time, error) {
		if q.Chains[result.Chain] == nil {
			return time.Time{}, ErrUnconfigured
		}
		code, err := q.Chains[result.Chain].Code(ctx, result.Address)
		if err != nil {
			return time.Time{}, err
		}
		delegate := DelegateIn(code)
		if result.IsContract, result.Delegated = new(len(code) > 0), new(delegate != nil); *result.Delegated {
			result.Delegate = new(fmt.Sprintf("0x%x", delegate))
			found.find(walletDelegated)
		}
		return time.Time{}, nil
	})
	return found
}

// DelegateIn returns the address that an account's code delegates to under EIP-7702, or nil.
func DelegateIn(code []byte) []byte {
	if delegate, delegated := bytes.CutPrefix(code, delegationPrefix); delegated && len(code) == delegationSize {
		return delegate
	}
	return nil
}
