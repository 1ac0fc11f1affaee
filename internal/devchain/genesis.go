package devchain

import (
	"bytes"
	"embed"
	"fmt"
	"math/big"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm/runtime"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/params"
)

const (
	// ChainID is Base Sepolia's.
	ChainID = 84532
	// FundsUSDC is what each of the mnemonic's accounts, and the contract wallet, starts with.
	FundsUSDC  = 10_000
	fundsEther = 10_000
	usdcUnits  = 1_000_000
)

// generated is written by `make contracts`.
//
//go:embed contracts/generated
var generated embed.FS

// Contract is one of those in the genesis block.
type Contract struct {
	Address common.Address
	ABI     abi.ABI
	name    string
}

var (
	// Token sits where USDC does on Base Sepolia, because stock clients pay in nothing else.
	Token = contractAt("Token", "0x036CbD53842c5426634e7929541eC2318f3dCF7e")
	// Wallet is a contract wallet that the mnemonic's first account owns.
	Wallet = contractAt("Wallet", "0x0000000000000000000000000000000000001271")
	// WalletFactory deploys more such wallets, each when it first pays.
	WalletFactory = contractAt("WalletFactory", "0x0000000000000000000000000000000000006492")
	// Multicall has Multicall3's address and its tryAggregate.
	Multicall = contractAt("Multicall", "0xcA11bde05977b3631167028862bE2a173976CA11")
	// Batch makes several calls in one transaction.
	Batch = contractAt("Batch", "0x000000000000000000000000000000000000ba7c")
	// Market swaps USDC and ether. It and the next two are for trying the counterparty check on.
	Market = contractAt("Market", "0x0000000000000000000000000000000000005e11")
	// Drainer takes what it is sent or allowed.
	Drainer = contractAt("Drainer", "0x0000000000000000000000000000000000000bad")
	// Allowances has Permit2's address and its approve.
	Allowances = contractAt("Allowances", "0x000000000022D473030F116dDEE9F6B43aC78BA3")
)

func contractAt(name, address string) Contract {
	text, _ := generated.ReadFile("contracts/generated/" + name + ".abi") // A missing file will not parse.
	parsed, err := abi.JSON(bytes.NewReader(text))
	if err != nil {
		panic(fmt.Sprintf("read the ABI of %s: %v", name, err))
	}
	return Contract{common.HexToAddress(address), parsed, name}
}

// Pack encodes a call to the function with this signature, which unlike a name tells overloads apart.
func (c Contract) Pack(signature string, args ...any) ([]byte, error) {
	method, err := c.ABI.MethodById(crypto.Keccak256([]byte(signature)))
	if err != nil {
		return nil, fmt.Errorf("%s has no %s", c.name, signature)
	}
	return c.ABI.Pack(method.Name, args...)
}

func genesis() (*core.Genesis, error) {
	alloc := core.SystemContractAllocs()
	ether := types.Account{Balance: new(big.Int).Mul(big.NewInt(fundsEther), big.NewInt(params.Ether))}
	alloc[Address(relayer)] = ether
	holders := []common.Address{Wallet.Address, Market.Address}
	for _, key := range Accounts() {
		alloc[Address(key)], holders = ether, append(holders, Address(key))
	}
	var firstSlot common.Hash
	storage := map[common.Address]map[common.Hash]common.Hash{
		Token.Address:  {},
		Wallet.Address: {firstSlot: common.BytesToHash(Address(Accounts()[0]).Bytes())},
	}
	for _, holder := range holders {
		balanceSlot := crypto.Keccak256Hash(common.BytesToHash(holder.Bytes()).Bytes(), firstSlot.Bytes())
		storage[Token.Address][balanceSlot] = common.BigToHash(big.NewInt(FundsUSDC * usdcUnits))
	}
	for _, contract := range []Contract{Token, Wallet, WalletFactory, Multicall, Batch, Market, Drainer, Allowances} {
		creation, err := generated.ReadFile("contracts/generated/" + contract.name + ".bin")
		if err != nil {
			return nil, err
		}
		// Creation code returns the code to deploy. Its arguments may be zero, since the storage is written above.
		arguments := make([]byte, len(contract.ABI.Constructor.Inputs)*common.HashLength)
		code, _, err := runtime.Execute(append(common.FromHex(string(creation)), arguments...), nil, nil)
		if err != nil {
			return nil, fmt.Errorf("create %s: %w", contract.name, err)
		}
		balance := new(big.Int)
		if contract.name == Market.name {
			balance = ether.Balance
		}
		alloc[contract.Address] = types.Account{Code: code, Storage: storage[contract.Address], Balance: balance}
	}
	rules := *params.AllDevChainProtocolChanges
	rules.ChainID = big.NewInt(ChainID)
	return &core.Genesis{Config: &rules, GasLimit: ethconfig.Defaults.Miner.GasCeil, Alloc: alloc}, nil
}
