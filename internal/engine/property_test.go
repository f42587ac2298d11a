package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestDisorderWithinTheDelayGivesTheBatchAnswer(t *testing.T) {
	forSeeds(t, 150, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, withinDelay)
		d := s.run(t, random, sessionColumns)
		visible := slices.DeleteFunc(s.events, func(e event) bool { return e.Hidden })
		compareSessions(t, parseResults[session](t, d.results), batchSessions(visible, s.gap))
		if len(d.rejected) > 0 {
			t.Errorf("rejected %v", d.rejected)
		}
	})
}

func TestAnyDisorderFollowsTheRulesOfLateness(t *testing.T) {
	lateInAll := 0
	forSeeds(t, 150, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, beyondDelay)
		want := s.modelOutcomes()
		d := s.run(t, random, sessionColumns)
		compareSessions(t, parseResults[session](t, d.results), batchSessions(want.accepted, s.gap))
		want.check(t, d)
		lateInAll += len(want.late)
	})
	if lateInAll < 1000 {
		t.Errorf("only %d events were late, so the rules were hardly tried", lateInAll)
	}
}

const everyAggregate = `count(*), count(n), count(DISTINCT p), sum(n), sum(f), avg(f), min(p), max(f), max(concat(n)),
	first(p), last(f), array_agg(p), array_agg(DISTINCT n), min_by(p, f), max_by(n, p), stddev(f), var_pop(n),
	bool_or(n > 5), bool_and(n > -9), approx_distinct(p), approx_quantile(f, 0.5), sum(f) FILTER (WHERE n > 0),
	sum(n * 900000000000000000)`

func TestBatchesAndRestoresChangeNoByte(t *testing.T) {
	forSeeds(t, 90, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, beyondDelay)
		s.lateness = random.IntN(2) * random.IntN(40)
		if random.IntN(3) == 0 {
			s.rules = newRules(random)
		}
		got := s.run(t, random, everyAggregate).results
		want := s.run(t, nil, everyAggregate).results
		if !slices.Equal(got, want) {
			t.Errorf("results differ:\n got %v\nwant %v", got, want)
		}
	})
}

func TestOneKeyWithVeryManyOpenSessions(t *testing.T) {
	t.Parallel()
	const sessions = 50_000
	order := seeded(1).Perm(sessions)
	d := newDriver(t, nil, "KEY=k", "GAP=2s", "WATERMARK_DELAY=30d")
	d.feed(manyLines(sessions, func(i int) string { return fmt.Sprintf(`{"k":1,"t":%d}`, 3*order[i]) })...)
	if open := d.state().Size().Open; open != sessions {
		t.Fatalf("%d sessions are open", open)
	}

	bridges := manyLines(sessions, func(i int) string { return fmt.Sprintf(`{"k":1,"t":%d.5}`, 3*(sessions-1-i)+1) })
	d.feed(bridges...).flush()
	if len(d.results) != 1 {
		t.Fatalf("bridging left %d sessions", len(d.results))
	}
	testbed.Mentions(t, d.results[0], fmt.Sprintf(`"events":%d,`, 2*sessions))
}

func TestCheckpointsFollowWhatChanged(t *testing.T) {
	t.Parallel()
	lines := manyLines(20_000, func(i int) string { return fmt.Sprintf(`{"k":%d,"t":1000}`, i) })
	d := newDriver(t, nil, "KEY=k", "GAP=1m").feed(lines...)
	estimate := d.state().ChangedBytes()
	all := d.changedBytes()
	few := d.feed(lines[:10]...).changedBytes()
	if few > all/500 || estimate < all || estimate > 3*all {
		t.Errorf("10 changes took %d bytes; 20,000 took %d, estimated at %d", few, all, estimate)
	}

	// Once nothing can be late for their sake, the sessions leave nothing behind.
	if base := d.feed(line("clock", 2000)).baseBytes(); base > 100 {
		t.Errorf("a base of one session takes %d bytes", base)
	}
}

func TestAJumpOfTheWatermarkComesInSteps(t *testing.T) {
	t.Parallel()
	const sessions = 20_000
	d := newDriver(t, nil, "KEY=k").feed(manyLines(sessions, func(i int) string { return line(fmt.Sprint(i), 0) })...)
	d.idle(time.Hour).step(clicks)
	first := len(d.results)
	all := len(d.settle().results)
	if first == 0 || first > sessions/2 || all != sessions {
		t.Errorf("the first step closed %d sessions, and all steps %d", first, all)
	}
}
