package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/x402"
)

const (
	// Clients sign for as long as a challenge says, and a call refuses an authorization with over 480 seconds left.
	challengeSecMin, challengeSecMax = 420, 480
	orderSecMin, orderSecMax         = 15, 600
	// callConfirmationsMax is what a small payment for one call waits for by default, on a network that asks more of a deposit.
	callConfirmationsMax = 3
)

func newRail(settings config.X402, policy egress.Policy) (rail *payment.Rail, err error) {
	if err := checkX402Form(settings); err != nil {
		return nil, err
	}
	rail = &payment.Rail{TimeoutSec: settings.MaxTimeoutSec}
	if rail.Network, err = networkOf(settings); err != nil {
		return nil, err
	}
	rail.Allowed = x402.Versions{V1: !rail.Network.V2Only, V2: strings.EqualFold(settings.V2.Value, "true")}
	if rail.Allowed == (x402.Versions{}) {
		return nil, settings.V2.Errorf("cannot be false on %s, which version 1 has no name for", rail.Network.Name)
	}
	if rail.PayTo, err = chainAddress(settings.PayTo); err != nil {
		return nil, err
	}
	if rail.PayTo == rail.Network.Token.Address {
		return nil, settings.PayTo.Errorf("is the token's own contract, where money would be lost: name an account of yours")
	}
	if rail.DailyLoss, err = amount(settings.DailyLoss); err != nil {
		return nil, err
	}
	if rail.Facilitator, err = newFacilitator(settings, policy); err != nil {
		return nil, err
	}
	node, err := reachable(settings.RPCURL, policy)
	if err != nil {
		return nil, err
	}
	var confirmations uint64
	confirmations, rail.CallConfirmations = confirmationsOf(settings, rail.Network)
	rail.Chain, err = x402.NewChain(x402.ChainConfig{
		Network: rail.Network, HTTP: policy.Trusted(), URL: node.String(),
		Confirmations: confirmations, LogRangeBlocks: uint64(settings.LogRangeBlocks),
	})
	return rail, err
}

// confirmationsOf returns how many blocks a payment waits for, and a small one for a call. The setting for all
// payments holds for calls too, unless they have their own.
func confirmationsOf(settings config.X402, network x402.Network) (usual, smallCall uint64) {
	usual = cmp.Or(uint64(settings.Confirmations), network.Confirmations)
	smallCall = cmp.Or(uint64(settings.CallConfirmations), uint64(settings.Confirmations), min(usual, callConfirmationsMax))
	return usual, smallCall
}

func checkX402Form(settings config.X402) error {
	switch v2 := strings.ToLower(settings.V2.Value); {
	case !settings.Network.IsSet() || !settings.PayTo.IsSet() || !settings.RPCURL.IsSet() || !settings.FacilitatorURL.IsSet():
		return settings.Errorf("needs network, pay_to, rpc_url and facilitator_url")
	case settings.FacilitatorKeyID.IsSet() != settings.FacilitatorKeySecret.IsSet():
		return settings.Errorf("needs both facilitator_key_id and facilitator_key_secret, or neither")
	case v2 != "true" && v2 != "false":
		return settings.V2.Errorf("must be true or false")
	case settings.MaxTimeoutSec < challengeSecMin || settings.MaxTimeoutSec > challengeSecMax:
		return settings.Errorf("needs a max_timeout_sec from %d to %d, or stock clients' payments would be refused", challengeSecMin, challengeSecMax)
	case settings.DepositOrderSec < orderSecMin || settings.DepositOrderSec > orderSecMax:
		return settings.Errorf("needs a deposit_order_sec from %d to %d", orderSecMin, orderSecMax)
	}
	return nil
}

func networkOf(settings config.X402) (_ x402.Network, err error) {
	network, known := x402.FindNetwork(settings.Network.Value)
	if !known {
		var names []string
		for _, network := range x402.Networks() {
			names = append(names, network.Name)
		}
		return network, settings.Network.Errorf("must be one of %s", strings.Join(names, ", "))
	}
	token := &network.Token
	token.Name, token.Version = cmp.Or(settings.TokenName.Value, token.Name), cmp.Or(settings.TokenVersion.Value, token.Version)
	if settings.Asset.IsSet() {
		token.Address, err = chainAddress(settings.Asset)
	}
	return network, err
}

// chainAddress does not repeat a bad value, which may be a private key pasted in the wrong place.
func chainAddress(setting config.Text) (common.Address, error) {
	address := common.HexToAddress(setting.Value)
	digits, prefixed := strings.CutPrefix(setting.Value, "0x")
	switch mixedCase := digits != strings.ToLower(digits) && digits != strings.ToUpper(digits); {
	case !prefixed || !common.IsHexAddress(setting.Value) || address == common.Address{}:
		return address, setting.Errorf("must be an address: 0x and 40 hex digits, not all zero")
	case mixedCase && setting.Value != address.Hex():
		return address, setting.Errorf("fails its checksum, so a character is wrong: copy the address again")
	}
	return address, nil
}

func reachable(setting config.Text, policy egress.Policy) (*url.URL, error) {
	address, err := webAddress(setting)
	if err == nil && policy.Offline && !egress.IsLoopback(address.Hostname()) {
		err = setting.Errorf("is not on loopback, and --offline reaches nothing else")
	}
	return address, err
}

func newFacilitator(settings config.X402, policy egress.Policy) (facilitator x402.Facilitator, err error) {
	facilitator.HTTP = policy.Trusted()
	if facilitator.URL, err = reachable(settings.FacilitatorURL, policy); err != nil || !settings.FacilitatorKeyID.IsSet() {
		return facilitator, err
	}
	if facilitator.Key, err = x402.ParseCDPKey(settings.FacilitatorKeyID.Value, settings.FacilitatorKeySecret.Value); err != nil {
		return facilitator, settings.FacilitatorKeySecret.Errorf("is not a CDP secret: %w", err)
	}
	return facilitator, nil
}

// payableByX402 allows only fixed prices, because an authorization cannot be settled in part.
func payableByX402(listed []config.Text, catalog *capabilities.Catalog) (payable []string, err error) {
	fixed := func(id string) bool {
		entry, err := catalog.Find(id)
		return err == nil && entry.Description.PriceUnit == "call" && entry.Description.DefaultHold.IsPositive() && entry.Description.Tool == ""
	}
	if listed == nil && fixed(websearch.ID) {
		return []string{websearch.ID}, nil
	}
	for _, id := range listed {
		if !fixed(id.Value) {
			return nil, id.Errorf("must be a capability with a fixed price above zero, such as %s", websearch.ID)
		}
		payable = append(payable, id.Value)
	}
	return payable, nil
}

// Network returns the network that the gateway is paid on, if it takes USDC.
func (g *Gateway) Network() (x402.Network, bool) {
	if g.plan.rail == nil {
		return x402.Network{}, false
	}
	return g.plan.rail.Network, true
}

func (g *Gateway) checkMoney(ctx context.Context) error {
	err := g.Payments.CheckNetwork(ctx)
	if errors.Is(err, payment.ErrOtherMoney) {
		return g.options.Settings.X402.Network.Errorf("cannot be %s: %w. Start with a new --data folder or database_url", g.plan.rail.Network.Name, err)
	}
	return err
}

// checkChain names the setting to fix if the chain contradicts it.
func (g *Gateway) checkChain(ctx context.Context) (contradicted bool, err error) {
	settings := g.options.Settings.X402
	switch err := g.plan.rail.CheckPayable(ctx); {
	case errors.Is(err, x402.ErrPaused) || errors.Is(err, x402.ErrPayeeBlacklisted):
		return false, fmt.Errorf("no payment can be taken: %w", err)
	case errors.Is(err, x402.ErrWrongChain):
		return true, settings.RPCURL.Errorf("does not match x402.network: %w", err)
	case errors.Is(err, x402.ErrWrongToken):
		return true, settings.Errorf("does not match the chain: %w. Correct x402.asset, or leave it out", err)
	case errors.Is(err, x402.ErrWrongDomain):
		return true, settings.Errorf("does not match the chain: %w. Correct x402.token_name and x402.token_version, or leave them out", err)
	case err != nil:
		return false, fmt.Errorf("x402.rpc_url does not answer: %w", err)
	}
	return false, nil
}

func (g *Gateway) checkLogs(ctx context.Context) (detail string, err error) {
	blocks, err := g.plan.rail.Chain.CheckLogs(ctx, g.plan.rail.PayTo)
	if err != nil {
		return "", fmt.Errorf("x402.rpc_url does not search logs, which finding a payment needs: %w", err)
	}
	return fmt.Sprintf("the node searched %d blocks at once", blocks), nil
}

func (g *Gateway) checkFacilitator(ctx context.Context) (detail string, err error) {
	rail := g.plan.rail
	if err := rail.LearnVersions(ctx); err != nil {
		return "", fmt.Errorf("%w (see x402.facilitator_url, its key, and x402.v2)", err)
	}
	versions := fmt.Sprint("version ", rail.Versions().Newest())
	if rail.Versions() == (x402.Versions{V1: true, V2: true}) {
		versions = "versions 1 and 2"
	}
	return fmt.Sprintf("takes exact payments on %s in %s", rail.Network.Name, versions), nil
}

// checkOutages reports what the servers have met, since only a real payment shows whether the facilitator will settle.
func (g *Gateway) checkOutages(ctx context.Context) error {
	outages, err := g.Payments.Outages(ctx)
	for _, outage := range outages {
		if outage.Part != payment.PartChain { // The chain has a check of its own.
			err = errors.Join(err, fmt.Errorf("no payment has got through %s since %s: %s",
				outage.Part, outage.Since.UTC().Format(time.RFC3339), outage.Cause))
		}
	}
	return err
}
