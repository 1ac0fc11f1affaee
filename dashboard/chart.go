package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	barFill    = 0.7
	labelsMax  = 5
	sharesMax  = 8
	wholeWidth = 100.0
)

// chart is bars by day, measured in percent so that it fits any width and its text is never scaled.
type chart struct {
	Top, Middle money.Money
	Bars        []bar
}

type bar struct {
	report.Figures
	Day, Href                      string
	Labelled                       bool
	Slot, SlotWidth, X, Width, Mid string
	Y, Height                      string
}

func newChart(days []report.Figures, calls string) (c chart) {
	highest := money.MustParse("0.01")
	for _, day := range days {
		highest = money.Max(highest, day.Spent)
	}
	c.Top = roundTop(highest)
	c.Middle = money.Ceil(c.Top.Decimal().Div(decimal.NewFromInt(2)))
	slot, every := wholeWidth/float64(len(days)), (len(days)+labelsMax-1)/labelsMax
	for i, day := range days {
		date, _ := time.Parse(time.DateOnly, day.Name) // The report wrote it.
		left, height := slot*float64(i), percent(day.Spent, c.Top)
		if day.Calls > 0 {
			height = max(height, 1)
		}
		c.Bars = append(c.Bars, bar{
			Figures: day, Day: date.Format("Jan 2"), Href: query(calls, "from", day.Name, "to", day.Name), Labelled: i%every == every/2,
			Slot: share(left), SlotWidth: share(slot), X: share(left + slot*(1-barFill)/2), Width: share(slot * barFill), Mid: share(left + slot/2),
			Y: share(wholeWidth - height), Height: share(height),
		})
	}
	return c
}

// roundTop is the first round amount that is no lower.
func roundTop(highest money.Money) (top money.Money) {
	power := decimal.New(1, int32(math.Floor(math.Log10(highest.Decimal().InexactFloat64()))))
	for _, step := range []int64{10, 15, 20, 30, 40, 50, 60, 80, 100} {
		if top = money.Ceil(power.Mul(decimal.New(step, -1))); !top.Less(highest) {
			break
		}
	}
	return top
}

func share(percent float64) string { return fmt.Sprintf("%.2f%%", percent) }

func percent(part, whole money.Money) float64 {
	if whole.IsZero() {
		return 0
	}
	return part.Decimal().Div(whole.Decimal()).Shift(2).InexactFloat64()
}

type shareLine struct {
	report.Figures
	Href, Width string
}

// shares are the dearest of some figures, and the rest with their sum.
type shares struct {
	Top, Rest []shareLine
	RestSum   report.Figures
}

// newShares lists figures as bars, each leading to the calls with its name as a parameter.
func newShares(figures []report.Figures, calls, parameter string) (all shares) {
	for i, each := range figures {
		each.Label = cmp.Or(each.Label, each.Name)
		line := shareLine{each, query(calls, parameter, each.Name), share(percent(each.Spent, figures[0].Spent))}
		if i < sharesMax {
			all.Top = append(all.Top, line)
			continue
		}
		all.Rest = append(all.Rest, line)
		all.RestSum.Calls += each.Calls
		all.RestSum.Spent = all.RestSum.Spent.Add(each.Spent)
	}
	return all
}
