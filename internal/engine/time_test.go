package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestWhichRecordsMoveTheWatermark(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT count(*) FROM e WHERE k IS DISTINCT FROM 'hidden' GROUP BY k, SESSION('10s')")
	d.feed(line("a", 100)).checkWatermark(95)
	d.feed(line("hidden", 200)).checkWatermark(195)

	d.feed(`{"t":300}`, `{"k":"a","t":300`, line("a", clock.Unix()+3601), `{"k":"a"}`, `{"k":"hidden"}`, ``)
	d.checkWatermark(195)
	testbed.SameLines(t, d.rejected, []string{"2:null_key", "3:invalid_json", "4:future_time", "5:bad_time"})
}

func TestAFastClockMakesNobodyElseLate(t *testing.T) {
	now := clock.Unix()
	d := newDriver(t, nil, "KEY=k", "GAP=1m", "WATERMARK_DELAY=0")
	d.feedRecords(record.Record{Value: []byte(line("fast", now-100)), Time: (now - 1000) * 1e6})
	d.checkWatermark(now - 1000)
	d.feed(line("fast", now+3600)).checkWatermark(now)
	testbed.SameLines(t, d.feed(line("right", now)).rejected, nil)

	newDriver(t, nil, "KEY=k", "MAX_FUTURE=0").feed(line("fast", now+99_999)).checkWatermark(now + 99_994)
}

func TestIdlenessMovesTheWatermarkOnlyAsFarAsNeeded(t *testing.T) {
	for _, random := range []*rand.Rand{nil, seeded(1)} {
		d := newDriver(t, random, "KEY=k", "GAP=30s")
		if d.idle(time.Hour).state().Watermark() != operator.NoWatermark {
			t.Error("an empty partition's watermark moved")
		}

		d.feed(line("a", 50), line("a", 75), line("a", 100))
		d.idle(34 * time.Second).settle().checkWatermark(129)
		testbed.SameLines(t, d.keys, nil)
		d.idle(time.Hour).settle().checkWatermark(130)
		testbed.SameLines(t, d.keys, []string{"a"})

		// The event watermark is 95, by which the first two would be in time.
		d.feed(line("a", 55), line("b", 90), line("a", 10), line("b", 65), line("b", 101))
		testbed.SameLines(t, d.rejected, []string{"3:late_after_idle", "4:late_after_idle", "5:late", "6:late"})
	}
}

func TestTimeFormats(t *testing.T) {
	for timeFormat, text := range map[string]string{
		"auto":                    `1709287200.25`,
		"unix_s":                  `"1709287200.25"`,
		"unix_ms":                 `1709287200250`,
		"unix_us":                 `1.70928720025e15`,
		"unix_ns":                 `1709287200250000999`,
		"%d/%b/%Y:%H:%M:%S.%f %z": `"01/Mar/2024:11:00:00.250000 +0100"`,
	} {
		d := newDriver(t, nil, "KEY=k", "TIME_FORMAT="+timeFormat)
		d.feed(`{"k":1,"t":`+text+`}`, `{"k":1,"t":true}`).flush()
		testbed.Mentions(t, fmt.Sprint(d.results, d.rejected), `"start":"2024-03-01T10:00:00.25Z"`, "[1:bad_time]")
	}
}
