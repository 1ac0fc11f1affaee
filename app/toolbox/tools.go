package toolbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// Tool is an entry in the list.
type Tool struct {
	// Description ends with the price.
	Name, Title, Description, Category string
	Input, Output                      json.RawMessage
	// Sold is the capability behind it, which a tool of the gateway's own does not have.
	Sold capabilities.Description
	// Payable means that x402 can pay for it, from Sold.AskedByX402.
	Payable  bool
	ReadOnly bool
}

// nameOf keeps to the characters that every model's API allows in a function's name.
func nameOf(sold capabilities.Description) string {
	return cmp.Or(sold.Tool, sold.Alias, strings.ReplaceAll(sold.ID, ".", "_"))
}

func (b *Box) catalogOf(key *account.Key) *capabilities.Catalog {
	if key == nil {
		return b.Catalog
	}
	return b.Catalog.For(key.AccountID)
}

// List returns the tools that a key may call, or with none all of them.
func (b *Box) List(key *account.Key) (tools []Tool) {
	catalogued := slices.DeleteFunc(b.catalogOf(key).All(), func(sold capabilities.Description) bool {
		return sold.UnavailableReason != "" || key != nil && !key.Allows(sold.ID)
	})
	for _, sold := range append(catalogued, b.Personal.All()...) {
		tool := Tool{
			Name: nameOf(sold), Title: sold.Name, Category: sold.Category, Input: sold.InputSchema, Output: sold.OutputSchema, Sold: sold,
			Payable:  sold.DefaultHold.IsPositive() && b.Invocations.Payable(sold.ID, sold.OpenToX402()),
			ReadOnly: sold.Tool != "" && sold.DefaultHold.IsZero() && sold.Tool != "submit_indicator",
		}
		tool.Description = strings.TrimSuffix(sold.Description, ".") + ". " + Price(sold) + b.withoutKey(tool, key)
		tools = append(tools, tool)
	}
	for _, own := range ownTools {
		if own.offered == nil || own.offered(key) {
			tools = append(tools, own.listed())
		}
	}
	return tools
}

// Price says in a sentence what a capability costs.
func Price(sold capabilities.Description) string {
	unit, err := money.Parse(sold.UnitPrice)
	switch {
	case err != nil:
		var models []string
		for _, model := range sold.Models[:min(len(sold.Models), namedModelsMax)] {
			models = append(models, model.ID)
		}
		return fmt.Sprintf("Price: by model (%s), as %s.", strings.Join(models, ", "), sold.PriceDetail.Formula)
	case unit.IsZero():
		return "Price: free."
	case sold.PriceUnit == "call":
		_, exceptions, _ := strings.Cut(sold.PriceDetail.Formula, ";")
		return "Price: " + strings.TrimSuffix(unit.Display()+" a call;"+exceptions, ";") + "."
	}
	return fmt.Sprintf("Price: %s (%s), as %s.", unit.Display(), strings.ReplaceAll(sold.PriceUnit, "_", " "), sold.PriceDetail.Formula)
}

const namedModelsMax = 10

func (b *Box) withoutKey(tool Tool, key *account.Key) string {
	switch sold := tool.Sold; {
	case key != nil:
		return ""
	case !b.Keyless || sold.Tool == "" && !tool.Payable || sold.Tool == "submit_indicator":
		return " It needs a key."
	case sold.Tool == "":
		return " Without a key, pay by x402."
	case sold.DefaultHold.IsPositive():
		return fmt.Sprintf(" Without a key, %d calls of the paid checks are free each day.", b.Counter.FreePerDay)
	case sold.Keyless.PerHour > 0:
		return fmt.Sprintf(" Without a key, %d calls an hour.", sold.Keyless.PerHour)
	}
	return ""
}

// IsCheck reports whether a tool is a threat check.
func (b *Box) IsCheck(name string) bool {
	entry, _, err := b.find(nil, name)
	return err == nil && entry.Description.Tool != ""
}

// find takes a tool's name or its capability's id, and says whether it is in the catalogue that keys are limited to.
func (b *Box) find(key *account.Key, name string) (entry *capabilities.Entry, catalogued bool, err error) {
	for _, catalog := range []*capabilities.Catalog{b.Personal, b.catalogOf(key)} {
		for _, sold := range catalog.All() {
			if name == nameOf(sold) || name == sold.ID {
				entry, err = catalog.Find(sold.ID)
				return entry, catalog != b.Personal, err
			}
		}
	}
	return nil, false, refusal.New(refusal.EndpointNotFound, "there is no tool of that name: list the tools, or read /llms.txt")
}
