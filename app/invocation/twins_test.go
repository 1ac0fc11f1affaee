package invocation

import (
	"testing"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
)

func TestWhichTwinARequestJoins(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	heard := func(holder string, ago time.Duration) store.Twin {
		return store.Twin{CallID: "held", Holder: holder, HolderBeatAt: now.Add(-ago)}
	}
	gone := store.Twin{CallID: "left", CallerGone: true}
	for _, test := range []struct {
		name   string
		retry  bool
		waited time.Duration
		twins  []store.Twin
		joins  string
		unsure bool
	}{
		{"no twin", true, 0, nil, "", false},
		{"a caller that has gone", false, 0, []store.Twin{gone}, "left", false},
		{"one has gone and one is there", true, 0, []store.Twin{heard("other", 0), gone}, "left", false},
		{"a first try and a silent holder", false, 0, []store.Twin{heard("other", 9*time.Second)}, "", false},
		{"a retry waits for the holder's next beat", true, 0, []store.Twin{heard("other", time.Second)}, "", true},
		{"the holder has only just beaten", true, time.Second, []store.Twin{heard("other", 0)}, "", true},
		{"the holder has vouched", true, time.Second, []store.Twin{heard("other", noticeTime)}, "", false},
		{"the holder is frozen", true, 0, []store.Twin{heard("other", holderSilenceMax)}, "held", false},
		{"this process may not have noticed yet", true, 0, []store.Twin{heard("self", 0)}, "", true},
		{"this process is never frozen", true, noticeTime, []store.Twin{heard("self", time.Hour)}, "", false},
	} {
		asker := twinAsker{process: "self", since: now.Add(-test.waited), retry: test.retry}
		if joins, unsure := asker.choose(test.twins, now); joins != test.joins || unsure != test.unsure {
			t.Errorf("%s: it joins %q and unsure is %v", test.name, joins, unsure)
		}
	}
}
