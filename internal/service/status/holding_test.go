package status

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

func holdOf(key string, held time.Duration) *HoldingKey {
	hold := engine.HoldingKey{Stage: 1, Key: key, Watermark: held.Microseconds()}
	return NewHoldingKey(record.Partition{Topic: "in"}, hold)
}

func TestAHoldingKeyIsTheReasonUnlessAPartitionIs(t *testing.T) {
	live := Diagnosis{Reason: Live, Explanation: "All is well."}
	if got := (Timing{}).WithHoldingKey(live, holdOf("ada", time.Second)); got != live {
		t.Errorf("a short hold gives %+v", got)
	}

	got := Timing{}.WithHoldingKey(live, holdOf("ada", 90*time.Minute))
	if got.Reason != HeldByKey || !strings.HasPrefix(got.Explanation, `The key "ada" has rows in stage 1`) {
		t.Errorf("a long hold gives %+v", got)
	}

	quiet := Diagnosis{HeldBy: &Partition{}, Reason: Quiet, Explanation: "in/0 is quiet."}
	got = Timing{}.WithHoldingKey(quiet, holdOf("ada", time.Hour))
	if got.Reason != Quiet || !strings.HasPrefix(got.Explanation, `in/0 is quiet. The key "ada"`) {
		t.Errorf("a hold beside a quiet partition gives %+v", got)
	}
}

func TestAHoldingKeyIsFitForALabel(t *testing.T) {
	key := holdOf("a\n\x1b"+strings.Repeat("é", 1000), time.Hour).Key
	if !utf8.ValidString(key) || len(key) > 150 || !strings.HasPrefix(key, `a\n\u001bé`) {
		t.Errorf("the key is shown as %q", key)
	}
}
