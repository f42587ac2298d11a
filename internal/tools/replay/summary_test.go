package replay_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var advisedDelay = regexp.MustCompile(`^SESSIONIZER_(WATERMARK_DELAY=\S+) would have taken all`)

func TestTheAdvisedDelayTakesEveryEvent(t *testing.T) {
	for name, job := range orderedJobs {
		isNeverLate := name == "running" || name == "forgotten keys" || name == "no stage"
		for seed, delay := range [][]string{nil, {"WATERMARK_DELAY=0s"}, {"WATERMARK_DELAY=1m"}} {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			stream := asLines(displaced(randomClicks(1500, random), 900, random))
			settings := append([]string{"TIME=t"}, job...)

			summary := runWith(t, append(delay, settings...), text(stream)).summary
			advice := advisedDelay.FindStringSubmatch(summary.LateAdvice())
			if isNeverLate != (advice == nil) {
				t.Errorf("%s, %v: %v, and the advice is %q", name, delay, summary, summary.LateAdvice())
			}
			if advice == nil {
				continue
			}

			again := runWith(t, append(settings, advice[1]), text(stream))
			if again.err != nil || again.summary.Counts[engine.Late] > 0 || again.summary.LateAdvice() != "" {
				t.Errorf("%s, %v: %s gave %v, %v", name, delay, advice[1], again.summary, again.err)
			}
		}
	}
}

func TestTheAdvisedDelayIsTheDisorderRoundedUp(t *testing.T) {
	const query = "QUERY=SELECT lag(k) OVER (ORDER BY _time) FROM e WHERE k <> 'filtered'"
	for _, c := range []struct{ events, lateness, says string }{
		{"a=100 a=10", "0s", "=1m30s would"},
		{"a=100 a=10", "20s", "=1m10s would"},
		{"a=100.25 a=10", "0s", "=1m31s would"},
		{"a=10.2501 a=10", "0s", "=251ms would"},
		{"filtered=100 a=40 filtered=0", "0s", "=1m would"},
		{"a=100 a=9e9 filtered=9e9 a=40", "0s", "=1m would"}, // an event beyond MAX_FUTURE does not move the watermark
		{"a=100 a=-4e9", "0s", "over 100 years"},
	} {
		var stream strings.Builder
		for event := range strings.FieldsSeq(c.events) {
			key, seconds, _ := strings.Cut(event, "=")
			fmt.Fprintf(&stream, `{"k":%q,"t":%s}`+"\n", key, seconds)
		}
		settings := []string{query, "TIME=t", "WATERMARK_DELAY=0s", "ALLOWED_LATENESS=" + c.lateness}
		testbed.Mentions(t, runWith(t, settings, text(stream.String())).summary.LateAdvice(), c.says)
	}
}
