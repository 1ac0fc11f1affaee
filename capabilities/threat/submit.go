package threat

import (
	"cmp"
	"context"
	"time"

	"github.com/agentpay/agentpay/internal/refusal"
)

const percentRules = `"type":"integer","minimum":0,"maximum":100`

var submitTool = tool{
	name: "submit_indicator", title: "Submit an Indicator", provider: onLists, perHour: unlimited, output: schemaOf[receipt](),
	description: "Report a malicious IP address, domain, URL or file hash. It enters the threat feed only if the operator approves it",
	arguments: []argument{
		valueArgument.named("indicator"), typeArgument.named("indicator_type"),
		{name: "malware_family", optional: true, expected: "the malware that it belongs to", example: "Emotet"},
		{name: "confidence", optional: true, rules: percentRules, expected: "how sure you are, from 0 to 100", example: "80"},
		{name: "source_note", optional: true, rules: `"type":"string","maxLength":1000`, expected: "where you saw it", example: "In a phishing mail"},
	},
	read: reading(func(input struct {
		Indicator  string `json:"indicator"`
		Type       string `json:"indicator_type"`
		Family     string `json:"malware_family"`
		Confidence *int   `json:"confidence"`
		Note       string `json:"source_note"`
	}) (question, error) {
		target := observe(input.Indicator)
		kind, err := readType(typeArgument.named("indicator_type"), input.Type)
		if err == nil && target.kind != kind {
			err = valueArgument.named("indicator").invalid("is not of the type " + kind)
		}
		submission := Submission{Value: target.value, Type: kind, Family: Pasted(input.Family), Note: input.Note, Confidence: *cmp.Or(input.Confidence, new(DefaultConfidence))}
		return question{ask: func(ctx context.Context, q *inquiry) (answer, error) { return q.submit(ctx, submission) }}, err
	}),
}

// receipt has a status of its own, which is where the submission stands and is no verdict.
type receipt struct {
	Indicator string `json:"indicator"`
	ID        string `json:"staging_id"`
	Findings
}

func (q *inquiry) submit(ctx context.Context, submission Submission) (*receipt, error) {
	if submission.AccountID = q.accountID; q.accountID == "" {
		return nil, refusal.New(refusal.KeyInvalid, "only the holder of a key can submit an indicator: send one")
	}
	result, duplicate := &receipt{Indicator: submission.Value}, false
	err := q.consult(ctx, &result.Findings, source{label: "review queue", patience: 1}, func(ctx context.Context) (_ time.Time, err error) {
		result.ID, duplicate, err = q.Indicators.Submit(ctx, submission)
		return time.Time{}, err
	})
	result.Status = "submitted_pending_review"
	if duplicate {
		result.Status = "duplicate_pending_review"
	}
	return result, err
}
