package dashboard

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/agentpay/agentpay/ledger/money"
)

var (
	tones = map[string]string{
		"succeeded": "good", "deployed": "good", "awaiting_approval": "warn", "active": "good", "credited": "good", "settled": "good",
		"failed": "bad", "timed_out": "bad", "revoked": "bad",
		"unknown": "warn", "manual_review": "warn", "paused": "warn", "frozen": "warn", "settling": "warn", "resting": "warn", "failing": "warn",
		"delivered": "good", "pending": "busy", "fresh": "good", "stale": "warn", "flagged": "bad", "authorized": "busy", "running": "busy",
		"refused": "bad", "caution": "warn", "inconclusive": "warn", "incomplete": "warn", "expired": "warn",
	}
	phrases = map[string]string{
		"account_credit": "Credit from the operator", "account_debit": "Debit by the operator", "deposit_credit": "USDC deposit",
		"transfer_credit": "Moved in from main", "transfer_debit": "Moved out to main", "call_payment": "Paid by x402",
		"reservation_hold": "Hold", "reservation_release": "Hold released", "settlement_debit": "Charge",
		"provider_unconfigured": "No provider", "provider_unavailable": "Provider failing", "endpoint_disabled": "Disabled",
		"released": "Not charged", "timeout_sec": "Time limit, in seconds", "not_kept": "Verdict not kept",
		"max_charge": "Limit per call", "markup_percent": "Markup", "expires_at": "Expiry", "delegate": "May make child keys",
		"scope":          "Which capabilities",
		"input_per_mtok": "A million tokens in", "cached_per_mtok": "Cached", "output_per_mtok": "A million out",
	}
	units     = map[string]string{"compute_unit": "GB-hour", "gb_second": "GB-second", "1m_prompt_tokens": "million prompt tokens"}
	explorers = map[string]string{
		"base": "basescan.org", "ethereum": "etherscan.io", "polygon": "polygonscan.com", "arbitrum": "arbiscan.io",
		"optimism": "optimistic.etherscan.io", "avalanche": "snowtrace.io",
	}
	wireAmount = regexp.MustCompile(` \d+\.\d{6}\b`)
	counts     = message.NewPrinter(language.English)
)

var helpers = template.FuncMap{
	"count":   func(number any) string { return counts.Sprint(number) },
	"unit":    func(code string) string { return cmp.Or(units[code], strings.ReplaceAll(code, "_", " ")) },
	"elapsed": func(from, to time.Time) time.Duration { return to.Sub(from).Round(time.Millisecond) },
	"age":     age, "sentence": sentence, "counted": counted, "pairs": pairs,
	"words": func(code any) string { return words(fmt.Sprint(code)) },
	"tone":  func(status any) string { return tones[fmt.Sprint(status)] },
	"when":  func(moment time.Time) string { return moment.UTC().Format("Jan 2, 15:04:05") },
	"exact": func(moment time.Time) string { return moment.UTC().Format("2006-01-02 15:04:05.000 UTC") },
	"date":  func(moment time.Time) string { return moment.UTC().Format("Jan 2, 2006") },
	"short": short, "change": change, "typed": typed, "typedTime": typedTime, "query": query, "json": indented, "chart": newChart, "shares": newShares, "percent": percent,
	"has": slices.Contains[[]string], "hasPrefix": strings.HasPrefix,
	"list":     func(items ...any) []any { return items },
	"explorer": func(network string) string { return explorers[network] },
	"dollars":  dollars, "checkTone": checkTone, "rawCheck": rawCheck, "resetQuestion": resetQuestion,
	"sentenceCase": func(code any) string { return capital(strings.ReplaceAll(fmt.Sprint(code), "_", " ")) },
}

func resetQuestion(email string) string {
	return "Reset " + email + "? Their password, sessions, tokens, two-step sign-in and unused invitations end at once."
}

func words(code string) string {
	return cmp.Or(phrases[code], capital(strings.ReplaceAll(code, "_", " ")))
}

func counted(number any, noun string) string {
	if text := counts.Sprint(number); text != "1" {
		return text + " " + noun + "s"
	}
	return "1 " + noun
}

func age(span time.Duration) string {
	switch {
	case span < time.Hour:
		return counted(int(span.Minutes()), "minute")
	case span < 48*time.Hour:
		return counted(int(span.Hours()), "hour")
	}
	return counted(int(span.Hours()/24), "day")
}

type pair struct{ Name, Text string }

// pairs lists the fields that a value has in JSON.
func pairs(value any) (all []pair) {
	object, _ := encode(value) // It is ours.
	for _, each := range membersOf(object) {
		all = append(all, pair{each.name, plainText(each.value)})
	}
	return all
}

func capital(text string) string {
	if first, size := utf8.DecodeRuneInString(text); size > 0 {
		return string(unicode.ToUpper(first)) + text[size:]
	}
	return text
}

// sentence makes a refusal, which may begin with a field's name, read as one.
func sentence(message string) string {
	message = strings.ReplaceAll(wireAmount.ReplaceAllStringFunc(message, func(found string) string { return " " + dollars(found[1:]) }), "markup_percent", "markup")
	message = strings.Replace(message, "max_charge in the request or on the key", "the limit here or on the key", 1)
	first, rest, _ := strings.Cut(strings.TrimSuffix(message, "."), " ")
	if !strings.ContainsAny(first, "@.") && len(first) < 20 {
		first = capital(strings.ReplaceAll(first, "_", " "))
	}
	return strings.TrimSpace(first+" "+rest) + "."
}

// short keeps the end of an id, since the start is its time and much like its neighbours'.
func short(id string) string {
	const head, tail = 4, 8
	if len(id) <= 2*(head+tail) {
		return id
	}
	return id[:head] + "…" + id[len(id)-tail:]
}

// dollars leaves text that is no amount as it is.
func dollars(text string) string {
	if amount, err := money.Parse(text); err == nil {
		return amount.Display()
	}
	return text
}

func change(amount money.Money) string {
	switch {
	case amount.IsZero():
		return ""
	case amount.IsPositive():
		return "+" + amount.Display()
	}
	return amount.Display()
}

// typed is an optional amount as it would be typed.
func typed(amount *money.Money) string {
	if amount == nil {
		return ""
	}
	return amount.Decimal().String()
}

// typedTime is an optional time as a datetime-local field holds it.
func typedTime(moment *time.Time) string {
	if moment == nil {
		return ""
	}
	return moment.UTC().Format("2006-01-02T15:04")
}

// query adds parameters, given as names and values in turn, to an address.
func query(address string, pairs ...string) string {
	path, had, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(had) // The address is ours.
	for pair := range slices.Chunk(pairs, 2) {
		if values.Set(pair[0], pair[1]); pair[1] == "" {
			values.Del(pair[0])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}
