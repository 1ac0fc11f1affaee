package account

import (
	"testing"

	"github.com/agentpay/agentpay/ledger/money"
)

func TestADebitsKindIsInferredAndNeverGuessed(t *testing.T) {
	ten, one := money.MustParse("10"), money.MustParse("1")
	for name, c := range map[string]struct {
		funds []fundsOfKind
		want  Kind
	}{
		"one kind":                    {[]fundsOfKind{{Paid, ten, false}}, Paid},
		"only one is enough":          {[]fundsOfKind{{Paid, ten, false}, {Promotional, one, false}}, Paid},
		"one has an equal credit":     {[]fundsOfKind{{Paid, ten, false}, {Promotional, ten, true}}, Promotional},
		"the equal credit was undone": {[]fundsOfKind{{Paid, ten, false}, {Promotional, one, true}}, Paid},
		"either would do":             {[]fundsOfKind{{Paid, ten, false}, {Promotional, ten, false}}, ""},
		"both have an equal credit":   {[]fundsOfKind{{Paid, ten, true}, {Promotional, ten, true}}, ""},
		"neither is enough":           {[]fundsOfKind{{Paid, one, false}, {Promotional, one, false}}, ""},
	} {
		got, err := inferKind(c.funds, money.MustParse("2"))
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
