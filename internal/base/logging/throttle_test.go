package logging_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
)

func TestEachKindOfWarningIsThrottledAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		throttle := logging.NewThrottle(logging.Readable(&out, slog.LevelInfo, false))
		for range 3 {
			throttle.Warn("slow")
		}
		throttle.Warn("down")
		time.Sleep(logging.ThrottleInterval)
		throttle.Warn("slow")
		throttle.Warn("down")

		var got []string
		for line := range strings.Lines(out.String()) {
			_, message, _ := strings.Cut(line, "WARN  ")
			got = append(got, message)
		}
		if want := "slow\ndown\nslow  more_since_last=2\ndown\n"; strings.Join(got, "") != want {
			t.Errorf("the log has %q, want %q", got, want)
		}
	})
}
