package engine_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// unrulyLines returns events with disorder that comes and goes, jumps, a fast device, and records that
// are filtered or bad.
func unrulyLines(random *rand.Rand, count int) []string {
	second := int64(100_000)
	disorder := int64(1)
	return manyLines(count, func(int) string {
		second += random.Int64N(3)
		key := pick(random, "a", "b", "c", "d", "hidden")
		switch random.IntN(100) {
		case 0:
			second += random.Int64N(1000)
		case 1:
			disorder = pick[int64](random, 1, 20, 400)
		case 2, 3:
			return line(key, second+3000)
		case 4:
			return pick(random, `{"k":"hidden"}`, `{"t":999999}`, "oops")
		}
		return line(key, second-random.Int64N(disorder))
	})
}

func TestAnAdaptiveDelayDependsOnlyOnTheRecords(t *testing.T) {
	lateInAll := 0
	forSeeds(t, 40, func(t *testing.T, random *rand.Rand) {
		window := pick(random, "SESSION('4s')", "TUMBLE('5s')", "HOP('10s', '3s')")
		settings := []string{"WATERMARK_DELAY=", "QUERY=SELECT k, count(*) FROM e WHERE k <> 'hidden' GROUP BY k, " + window}
		lines := unrulyLines(random, 600)

		want := newDriver(t, nil, settings...).feed(lines...)
		got := newDriver(t, random, settings...).feed(lines...)
		testbed.SameLines(t, got.results, want.results)
		testbed.SameLines(t, got.rejected, want.rejected)

		shuffled := newShuffler(t, random, 1, 1, settings...).feed(lines...)
		if source := shuffled.set.Task(shuffled.layout.Inputs[0]); source.Time() != want.state().Time() {
			t.Errorf("a source is at %v, and a direct task at %v", source.Time(), want.state().Time())
		}
		lateInAll += len(want.rejected)
	})
	if lateInAll < 500 {
		t.Errorf("only %d records were rejected, so the watermark hardly mattered", lateInAll)
	}
}

func TestWhichKafkaTimestampsCapTheWatermark(t *testing.T) {
	const (
		minute = 60
		day    = 86_400
	)
	event := clock.Unix() - 10*day
	for name, c := range map[string]struct {
		kafkaSecond, set, adaptive int64 // the last two are the watermarks under each delay, plus 5 s
	}{
		"a fast device":            {event - 50*minute, event - 50*minute, event - 50*minute},
		"far behind, yet possible": {event - day, event - day, event},
		"in seconds":               {event / 1000, event, event},
		"zero":                     {0, event, event},
		"a clock that is not set":  {946_684_800, event, event},
	} {
		t.Run(name, func(t *testing.T) {
			records := recordsOf(manyLines(20, func(i int) string { return line(strconv.Itoa(i), event) })...)
			for i := range records {
				records[i] = record.Record{Value: records[i].Value, Time: c.kafkaSecond * 1e6}
			}
			newDriver(t, nil, "KEY=k").feedRecords(records...).checkWatermark(c.set - 5)
			newDriver(t, nil, "KEY=k", "WATERMARK_DELAY=").feedRecords(records...).checkWatermark(c.adaptive - 5)
		})
	}
}

func TestAContradictedTimeMovesNothingAmongSoundTimes(t *testing.T) {
	now := clock.Unix()
	sound := func(i int) string { return line(strconv.Itoa(i), now-10_000+int64(i)) }
	for name, c := range map[string]struct{ second, kafkaSecond int64 }{
		"by its Kafka timestamp": {now - 2000, now - 9900},
		"by the clock":           {now + 3000, now + 3000},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, nil, "KEY=k", "WATERMARK_DELAY=").feed(manyLines(100, sound)...)
			for i := range 200 {
				d.feedRecords(record.Record{Value: []byte(line(strconv.Itoa(i), c.second)), Time: c.kafkaSecond * 1e6})
			}
			d.checkWatermark(now - 9906)
		})
	}
}
