package tableset

import (
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheHorizonFollowsTheSlowestTaskThatMayYetHaveEvents(t *testing.T) {
	hour := time.Hour.Microseconds()
	busy := func(hours int64) taskTime { return taskTime{watermark: hours * hour} }
	quiet := func(hours int64) taskTime { return taskTime{watermark: hours * hour, isQuiet: true} }
	unread := taskTime{watermark: operator.NoWatermark}
	empty := taskTime{watermark: operator.NoWatermark, isQuiet: true}

	const unknown = -1
	for name, c := range map[string]struct {
		tasks []taskTime
		hours int64
	}{
		"a backlog counts however old":           {[]taskTime{busy(1000), busy(10)}, 9},
		"a quiet partition counts within a day":  {[]taskTime{busy(1000), quiet(990)}, 989},
		"a dead partition holds only a day back": {[]taskTime{busy(1000), quiet(10)}, 975},
		"an empty partition holds a day back":    {[]taskTime{quiet(1000), empty}, 975},
		"unread events may be of any time":       {[]taskTime{busy(1000), unread}, unknown},
		"an empty input says nothing":            {[]taskTime{empty, empty}, unknown},
	} {
		got, known := horizonOf(c.tasks, time.Hour)
		if known != (c.hours != unknown) || known && got != c.hours*hour {
			t.Errorf("%s: got hour %d (known: %t), want %d", name, got/hour, known, c.hours)
		}
	}
}

func TestTheMarginCoversTheLatenessAndEveryWindow(t *testing.T) {
	pipe, _, err := pipeline.Load(testbed.Environ("ALLOWED_LATENESS=2h", `QUERY=SELECT n, count(*) FROM
		(SELECT count(*) AS n FROM e GROUP BY u, SESSION('30m')) GROUP BY n, TUMBLE('1d')`))
	testbed.Must(t, err)
	const want = 27*time.Hour + 30*time.Minute
	if got := margin(&pipe.Job); got != want {
		t.Errorf("the margin is %s, want %s", got, want)
	}
}
