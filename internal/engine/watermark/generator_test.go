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

// feed takes events that have no keys, as if each were from another device.
func (p *partition) feed(times ...int64) *partition { return p.feedFrom(0, times...) }

func (p *partition) feedFrom(key uint32, times ...int64) *partition {
	for _, t := range times {
		if t < p.highest {
			p.behind++
		}
		if !p.ObserveUsual(t) {
			p.Observe(t, watermark.Device{QueryKey: key})
		}
		p.highest = max(p.highest, p.Watermark())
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
	p.feed(traffic(seeded(5), p.Front(), 35_000, second/16, 0)...)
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

func TestWhichCandidatesSettlingConfirms(t *testing.T) {
	warm := *newPartition().feed(traffic(seeded(10), start, 100, second/10, 0)...)
	front := warm.Front()
	for name, c := range map[string]struct {
		minutes []int64 // after the front
		want    int64
	}{
		"three events":              {minutes: []int64{7, 8, 9}, want: 9},
		"two":                       {minutes: []int64{8, 9}},
		"one that is credible":      {minutes: []int64{100}, want: 100},
		"a fast one before three":   {minutes: []int64{50, 7, 8, 9}, want: 9},
		"four that another follows": {minutes: []int64{6, 7, 8, 9, 0}},
	} {
		p := warm
		for _, after := range c.minutes {
			p.feed(front + after*minute)
		}
		p.Settle(front + 100*minute)
		p.Settle(front + 100*minute)
		if p.Front() != front+c.want*minute {
			t.Errorf("%s: the front has moved by %d", name, p.Front()-front)
		}
	}
}

func TestOneDeviceMovesNothingHoweverManyRecordsItUploads(t *testing.T) {
	for seed := range uint64(100) {
		random := seeded(seed)
		p := newPartition()
		for i, eventTime := range traffic(random, start, 1000, steps[random.IntN(4)], 0) {
			if i%100 == 50 {
				skew := minute + random.Int64N(60*minute)
				p.feedFrom(1, traffic(random, eventTime+skew, 1+random.IntN(500), second/10, 0)...)
			}
			p.feedFrom(2+random.Uint32N(1000), eventTime)
		}
		if p.behind > 0 {
			t.Errorf("seed %d: %d events were behind", seed, p.behind)
		}
	}
}

func TestASlowDeviceThatCameFirstHoldsNothingBack(t *testing.T) {
	const day = 24 * 60 * minute
	for name, c := range map[string]struct {
		slowKey uint32
		others  int64 // for each of the slow device's events
	}{
		"with keys": {slowKey: 1, others: 1},
		"without":   {others: 10},
	} {
		p := newPartition().feedFrom(c.slowKey, start-day)
		p.Settle(timetext.Latest)
		for tick := range int64(100) {
			p.feedFrom(c.slowKey, start-day+tick*second)
			for other := range c.others {
				p.feedFrom(c.slowKey*uint32(2+tick), start+tick*second+other)
			}
		}
		if p.Front() < start+99*second {
			t.Errorf("%s: the front is %d behind", name, start+99*second-p.Front())
		}
	}
}

func TestTheDelayWaitsForAProducerThatAFasterOneOutvotes(t *testing.T) {
	p := newPartition().feed(traffic(seeded(14), start, 500, second, 0)...)
	began := p.Front()
	for tick := range int64(500) {
		p.feed(began + tick*second)
		p.feed(slices.Repeat([]int64{began + 2*minute + tick*second}, 10)...)
	}
	if p.behind > 0 || p.Front() < began+2*minute+499*second {
		t.Errorf("%d events were behind, and the delay is %d", p.behind, p.Delay())
	}
}

func TestAPartitionsOnlyDeviceIsFollowed(t *testing.T) {
	for _, step := range steps {
		times := traffic(seeded(15), start, 1200, step, 0)
		afterOthers := newPartition().feedFrom(2, traffic(seeded(15), start-60*minute, 100, second, 0)...)
		if afterOthers.feedFrom(1, times...).Front() < times[len(times)-14] {
			t.Errorf("with a step of %d, the last device that is left is not followed", step)
		}

		times = times[:100]
		if p := newPartition().feedFrom(1, times...); p.Front() < times[len(times)-14] || p.behind > 0 {
			t.Errorf("with a step of %d, the front is %d behind", step, times[len(times)-1]-p.Front())
		}
	}
}

func TestDoubtfulTimesCountOnlyWhereThereAreNoOthers(t *testing.T) {
	p := newPartition().feed(traffic(seeded(16), start, 100, second, 0)...)
	front := p.Front()
	doubt := func(events int) {
		for range events {
			p.ObserveDoubtful(front+minute, watermark.Device{})
		}
	}
	doubt(1000)
	p.feed(front)
	doubt(1000)
	if p.Newest() != front {
		t.Error("a doubtful time has counted")
	}
	doubt(100)
	if p.Front() != front+minute {
		t.Error("doubtful times do not count although there are no others")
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
		from := watermark.Device{QueryKey: random.Uint32N(3)}
		straight.Observe(eventTime, from)
		restored.Observe(eventTime, from)
		testbed.Must(t, restored.Restore(content(&restored)))
		if straight.Watermark() != restored.Watermark() {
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

func TestARunIsObservedAsItsEventsAre(t *testing.T) {
	inRuns := 0
	for seed := range uint64(40) {
		random := seeded(seed)
		times := traffic(random, start, 2000, steps[seed%3], random.Int64N(20*second))
		for range 10 {
			times[random.IntN(len(times))] += random.Int64N(20*minute) - 10*minute
		}

		each := newPartition()
		whole := newPartition()
		for len(times) > 0 {
			run := times[:1+random.IntN(min(100, len(times)))]
			highest := make([]int64, len(run)+1)
			highest[0] = whole.highest
			observed := whole.ObserveRun(run, highest)
			whole.highest = highest[observed]
			for i, at := range run[:observed] {
				if each.feed(at).highest != highest[i+1] {
					t.Fatalf("seed %d: a run has the watermark %d, want %d", seed, highest[i+1], each.highest)
				}
			}
			if whole.Generator != each.Generator {
				t.Fatalf("seed %d: a run leaves %+v, want %+v", seed, whole.Generator, each.Generator)
			}

			done := min(observed+1, len(run))
			each.feed(run[observed:done]...)
			whole.feed(run[observed:done]...)
			times = times[done:]
			inRuns += observed
		}
	}
	if inRuns < 40_000 {
		t.Errorf("the runs have only %d events", inRuns)
	}
}
