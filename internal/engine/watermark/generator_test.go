package watermark_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	second = int64(timetext.Second)
	minute = 60 * second
	start  = 1_700_000_000 * second
)

// partition feeds a Generator, and keeps the highest watermark as the engine does.
type partition struct {
	watermark.Generator
	highest int64
	behind  int // counts the events that were behind the watermark
}

func newPartition() *partition {
	return &partition{Generator: watermark.New(), highest: watermark.None}
}

func (p *partition) feed(times ...int64) *partition {
	for _, t := range times {
		if t < p.highest {
			p.behind++
		}
		p.Observe(t)
		p.highest = max(p.highest, p.Watermark(timetext.Latest))
	}
	return p
}

// traffic returns events that arrive at random, a step apart on average. Each is up to disorder old.
func traffic(random *rand.Rand, from int64, events int, step, disorder int64) []int64 {
	times := make([]int64, events)
	for i := range times {
		from += int64(random.ExpFloat64() * float64(step))
		times[i] = from - random.Int64N(disorder+1)
	}
	return times
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 19)) }

var steps = []int64{second / 1000, second / 20, second, 20 * second, 10 * minute}

func TestOrderedEventsAreFollowedClosely(t *testing.T) {
	for _, step := range steps {
		times := traffic(seeded(1), start, 5000, step, 0)
		p := newPartition()
		for i, eventTime := range times {
			p.feed(eventTime)
			if i >= 100 && p.highest < times[i-13]-watermark.MinDelay {
				t.Fatalf("with a step of %d, the watermark is over 13 events behind at event %d", step, i)
			}
		}
		if p.behind > 0 || p.Delay() != watermark.MinDelay {
			t.Errorf("with a step of %d, %d events were behind, and the delay is %d", step, p.behind, p.Delay())
		}
	}
}

func TestTheDelayTakesAllButOneInAThousand(t *testing.T) {
	const events = 50_000
	for _, step := range steps[:4] {
		for _, disorder := range []int64{4 * second, 12 * second, minute, 290 * second} {
			p := newPartition().feed(traffic(seeded(2), start, events, step, disorder)...)
			tooLong := p.Delay() > max(watermark.MinDelay, disorder*3/2)
			if p.behind > events/1000 || tooLong {
				t.Errorf("with a step of %d and a disorder of %d, %d events were behind, and the delay is %d",
					step, disorder, p.behind, p.Delay())
			}
		}
	}
}

func TestTheDelayFollowsTheShareOfStragglers(t *testing.T) {
	for _, c := range []struct {
		oneIn, age int64
		waits      bool
	}{
		{oneIn: 500, age: 2 * minute, waits: true},
		{oneIn: 10_000, age: 2 * minute},
		{oneIn: 5, age: 6 * minute},
	} {
		times := traffic(seeded(3), start, 50_000, second/100, 0)
		for i := c.oneIn; i < int64(len(times)); i += c.oneIn {
			times[i] -= c.age
		}
		p := newPartition().feed(times...)
		if c.waits && p.Delay() < c.age || !c.waits && p.Delay() != watermark.MinDelay {
			t.Errorf("%+v gives a delay of %d", c, p.Delay())
		}
	}
}

func TestTheDelayFallsOnceTheDisorderIsOver(t *testing.T) {
	p := newPartition().feed(traffic(seeded(4), start, 20_000, second/50, 2*minute)...)
	during := p.Delay()
	p.feed(traffic(seeded(5), p.Front(), 35_000, second/50, 0)...)
	if during < 115*second || p.Delay() != watermark.MinDelay {
		t.Errorf("the delay was %d, and is now %d", during, p.Delay())
	}
}

func TestAFewRecordsFarAheadMakeNoEventLate(t *testing.T) {
	for seed := range uint64(300) {
		random := seeded(seed)
		step := steps[random.IntN(4)]
		times := traffic(random, start, 1000, step, 0)
		skew := 50 * minute
		if step < second {
			skew = 10*second + random.Int64N(skew)
		}

		p := newPartition()
		firstRun := random.IntN(3) * 4 // also at the very start, and before the first events are confirmed
		for i, eventTime := range times {
			if i%100 == firstRun {
				for n := range 1 + random.Int64N(9) {
					p.feed(eventTime + skew + n*second)
				}
			}
			p.feed(eventTime)
		}
		if p.behind > 0 || p.highest < times[len(times)-30]-watermark.MinDelay {
			t.Errorf("seed %d: %d events were behind, and the watermark is %d behind the last",
				seed, p.behind, times[len(times)-1]-p.highest)
		}
	}
}

func TestAFastDeviceMaySendATenthOfTheRecords(t *testing.T) {
	for _, resolution := range []int64{1, second, minute} {
		times := traffic(seeded(6), start, 200_000, second/500, 0)
		for i := range times {
			if i%10 == 3 {
				times[i] += 50 * minute
			}
			times[i] -= times[i] % resolution
		}
		p := newPartition().feed(times...)
		if last := times[len(times)-1]; p.behind > 0 || p.highest < last-minute-watermark.MinDelay {
			t.Errorf("with a resolution of %d, %d events were behind, and the watermark is %d behind the last",
				resolution, p.behind, last-p.highest)
		}
	}
}

func TestAJumpThatTheNeighboursConfirmIsFollowed(t *testing.T) {
	for _, step := range steps[:4] {
		p := newPartition().feed(traffic(seeded(7), start, 1000, step, 0)...)
		morning := p.Front() + 600*minute
		p.feed(traffic(seeded(8), morning, 64, step, 0)...)
		if p.Front() < morning || p.behind > 0 {
			t.Errorf("with a step of %d the front is %d short, and %d were behind", step, morning-p.Front(), p.behind)
		}
	}
}

func TestAStuckClockDoesNotHoldAJumpBackForEver(t *testing.T) {
	p := newPartition().feed(traffic(seeded(9), start, 100, second, 0)...)
	stuck := p.Front()
	for i := range int64(300_000) {
		p.feed(stuck, stuck+60*minute+i*second/100)
	}
	if p.Front() < stuck+60*minute {
		t.Error("the front is still at the stuck clock")
	}
}

func TestSettlingConfirmsOnlyUndisputedCandidatesThatAreNotInTheFuture(t *testing.T) {
	warm := *newPartition().feed(traffic(seeded(10), start, 100, second/10, 0)...)
	front := warm.Front()
	now := front + 20*minute
	for name, c := range map[string]struct {
		times []int64
		want  int64
	}{
		"the last events": {times: []int64{front + 9*minute, front + 8*minute}, want: front + 9*minute},
		"the future":      {times: []int64{now + minute, front + 8*minute}, want: front + 8*minute},
		"a dispute":       {times: []int64{front + 9*minute, front - second}, want: front},
	} {
		p := warm
		p.feed(c.times...).Settle(now)
		if p.Front() != c.want {
			t.Errorf("%s: the front is off by %d", name, p.Front()-c.want)
		}
	}
}

func content(g *watermark.Generator) []byte {
	return wire.NewReader(g.AppendSection(nil)).SectionOf(wire.WatermarkGenerator)
}

func TestARestoredGeneratorGoesOnAlike(t *testing.T) {
	random := seeded(11)
	times := slices.Concat(
		traffic(random, start, 10_000, second/10, 40*second),
		traffic(random, start+100*minute, 300, 3*minute, 0),
		traffic(random, start+2000*minute, 300, second, minute),
	)
	straight := watermark.New()
	restored := watermark.New()
	for i, eventTime := range times {
		straight.Observe(eventTime)
		restored.Observe(eventTime)
		testbed.Must(t, restored.Restore(content(&restored)))
		if straight.Watermark(timetext.Latest) != restored.Watermark(timetext.Latest) {
			t.Fatalf("the watermarks differ after event %d", i)
		}
	}
}

func FuzzRestore(f *testing.F) {
	f.Add(content(&newPartition().feed(start).Generator))
	f.Add(content(&newPartition().feed(traffic(seeded(12), start, 500, second, minute)...).Generator))
	f.Fuzz(func(t *testing.T, stored []byte) {
		p := newPartition()
		if p.Restore(stored) != nil {
			return
		}
		p.feed(traffic(seeded(13), start, 100, second, minute)...).Settle(timetext.Latest)
		if delay := p.Delay(); delay < watermark.MinDelay || delay > watermark.MaxDelay {
			t.Errorf("the delay is %d", delay)
		}
		testbed.Must(t, p.Restore(content(&p.Generator)))
	})
}
