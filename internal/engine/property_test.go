package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Times in these tests are whole seconds, so that ties and exact gaps are common.
type event struct {
	Key    string  `json:"k"`
	Time   int     `json:"t"`
	N      *int    `json:"n"`
	Page   string  `json:"p"`
	Price  float64 `json:"f"`
	Hidden bool    `json:"hidden"`
	ID     string  `json:"id,omitempty"`
	offset int
}

type scenario struct {
	events     []event
	gap, delay int

	lateness, dedupWindow int
	rules                 rules
	early                 bool
	oddOnly               bool // HAVING keeps the sessions with an odd count
}

func newScenario(random *rand.Rand, withinDelay bool) scenario {
	s := scenario{gap: 1 + random.IntN(20), delay: random.IntN(1 << random.IntN(10))}
	keys := 1 + random.IntN(1<<random.IntN(8))
	step := 1 + random.IntN(8)
	disorder := s.delay
	if !withinDelay {
		disorder += random.IntN(4 * s.gap)
	}
	now := 100_000
	for i := range 1 + random.IntN(600) {
		now += random.IntN(step+1) * random.IntN(2)
		if random.IntN(200) == 0 {
			now += 100
		}
		e := event{
			Key: fmt.Sprint("k", random.IntN(keys)), Time: now - random.IntN(disorder+1), Page: fmt.Sprint("/", random.IntN(60)),
			Price: random.Float64() * 100, Hidden: random.IntN(10) == 0, offset: i,
		}
		if random.IntN(4) > 0 {
			e.N = new(random.IntN(21) - 10)
		}
		s.events = append(s.events, e)
	}
	return s
}

func (s scenario) settings(columns string) []string {
	query := fmt.Sprintf("QUERY=SELECT k, %s FROM e WHERE NOT hidden GROUP BY k, SESSION(%s)", columns, s.rules.sql(s.gap))
	if s.oddOnly {
		query += " HAVING count(*) % 2 = 1"
	}
	settings := []string{query, fmt.Sprintf("WATERMARK_DELAY=%ds", s.delay), fmt.Sprintf("ALLOWED_LATENESS=%ds", s.lateness)}
	if s.early {
		settings = append(settings, "EARLY_INTERVAL=1s")
	}
	if s.dedupWindow > 0 {
		settings = append(settings, "DEDUP_BY=id", fmt.Sprintf("DEDUP_WINDOW=%ds", s.dedupWindow))
	}
	return settings
}

func (s scenario) lines(t *testing.T) (lines []string) {
	for _, e := range s.events {
		line, err := json.Marshal(e)
		testbed.Must(t, err)
		lines = append(lines, string(line))
	}
	return lines
}

func (s scenario) run(t *testing.T, random *rand.Rand, columns string) *driver {
	d := newDriver(t, random, s.settings(columns)...)
	if !s.early {
		return d.feed(s.lines(t)...).flush()
	}
	for part := range slices.Chunk(s.lines(t), 1+random.IntN(30)) {
		d.feed(part...).tick(time.Second).tick(time.Second)
	}
	return d.flush()
}

// session is a result, as the model computes it and as the engine's is read.
type session struct {
	K           string
	Start, End  int
	Count       int
	Sum, Min    *int
	First, Last string
	Distinct    int
	Pages       []string
	Best        *string
}

const sessionColumns = `epoch(window_start) AS start, epoch(window_end) AS "end", count(*), sum(n) AS sum, min(n) AS min, first(p) AS first,
	last(p) AS last, count(DISTINCT p) AS "distinct", array_agg(p) AS pages, max_by(p, n) AS best`

func readSessions(t *testing.T, d *driver) (all []session) {
	for _, result := range d.results {
		var s session
		testbed.Must(t, json.Unmarshal([]byte(result), &s))
		all = append(all, s)
	}
	return all
}

// batchSessions is the naive way: sort all events, and cut at each gap.
func batchSessions(events []event, gap int) (all []session) {
	events = slices.SortedFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), a.Time-b.Time, a.offset-b.offset)
	})
	highest := 0
	for _, e := range events {
		if last := len(all) - 1; last < 0 || all[last].K != e.Key || e.Time >= all[last].End {
			all = append(all, session{K: e.Key, Start: e.Time, First: e.Page})
		}
		s := &all[len(all)-1]
		if !slices.Contains(s.Pages, e.Page) {
			s.Distinct++
		}
		s.End = e.Time + gap
		s.Count = s.Count + 1
		s.Last = e.Page
		s.Pages = append(s.Pages, e.Page)
		switch {
		case e.N == nil:
		case s.Sum == nil:
			s.Sum, s.Min, s.Best, highest = new(*e.N), new(*e.N), &e.Page, *e.N
		default:
			*s.Sum, *s.Min = *s.Sum+*e.N, min(*s.Min, *e.N)
			if *e.N > highest {
				highest = *e.N
				s.Best = &e.Page
			}
		}
	}
	slices.SortFunc(all, func(a, b session) int { return cmp.Or(a.End-b.End, cmp.Compare(a.K, b.K)) })
	return all
}

// judge applies the contract's three rules to each event, by recomputing its
// key's sessions from all that was accepted before.
func (s scenario) judge() (accepted []event, late []string, counts engine.Counts) {
	expiry := math.MinInt
	byKey := map[string][]event{}
	var seen twins
	for _, e := range s.events {
		sessions := batchSessions(byKey[e.Key], s.gap)
		inHeld := slices.ContainsFunc(sessions, func(x session) bool { return x.End > expiry && x.Start <= e.Time && e.Time < x.End })
		beforeExpiredEnd := slices.ContainsFunc(sessions, func(x session) bool { return x.End <= expiry && e.Time < x.End })
		switch {
		case e.Hidden:
			counts[engine.Filtered]++
		case s.repeats(seen, e, expiry):
			counts[engine.Skipped]++
		case !inHeld && (e.Time+s.gap <= expiry || beforeExpiredEnd):
			counts[engine.Late]++
			late = append(late, fmt.Sprintf("%d:late", e.offset))
		default:
			counts[engine.Applied]++
			accepted = append(accepted, e)
			byKey[e.Key] = append(byKey[e.Key], e)
			seen = s.remember(seen, e, expiry)
		}
		expiry = max(expiry, e.Time-s.delay-s.lateness)
	}
	return accepted, late, counts
}

func forSeeds(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	t.Parallel()
	for seed := range seeds {
		test(t, rand.New(rand.NewPCG(seed, 0)))
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func compareSessions(t *testing.T, got, want []session) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		t.Errorf("sessions differ:\n got %s\nwant %s", gotText, wantText)
	}
}

func TestDisorderWithinTheDelayGivesTheBatchAnswer(t *testing.T) {
	forSeeds(t, 150, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, true)
		d := s.run(t, random, sessionColumns)
		compareSessions(t, readSessions(t, d), batchSessions(slices.DeleteFunc(s.events, func(e event) bool { return e.Hidden }), s.gap))
		if len(d.rejected) > 0 {
			t.Errorf("rejected %v", d.rejected)
		}
	})
}

func TestAnyDisorderFollowsTheContractsRules(t *testing.T) {
	var lateInAll int
	forSeeds(t, 150, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, false)
		accepted, late, counts := s.judge()
		d := s.run(t, random, sessionColumns)
		compareSessions(t, readSessions(t, d), batchSessions(accepted, s.gap))
		if !slices.Equal(d.rejected, late) || d.counts != counts {
			t.Errorf("rejected %v, want %v; counted %v, want %v", d.rejected, late, d.counts, counts)
		}
		lateInAll += len(late)
	})
	if lateInAll < 1000 {
		t.Errorf("only %d events were late, so the rules were hardly tried", lateInAll)
	}
}

const everyAggregate = `count(*), count(n), count(DISTINCT p), sum(n), sum(f), avg(f), min(p), max(f), max(concat(n)), first(p), last(f),
	array_agg(p), array_agg(DISTINCT n), min_by(p, f), max_by(n, p), stddev(f), var_pop(n), bool_or(n > 5), bool_and(n > -9),
	approx_distinct(p), approx_quantile(f, 0.5), sum(f) FILTER (WHERE n > 0), sum(n * 900000000000000000)`

func TestBatchesAndRestoresChangeNoByte(t *testing.T) {
	forSeeds(t, 90, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, false)
		s.lateness = random.IntN(2) * random.IntN(40)
		if random.IntN(3) == 0 {
			s.rules = newRules(random)
		}
		if got, want := s.run(t, random, everyAggregate), s.run(t, nil, everyAggregate); !slices.Equal(got.results, want.results) {
			t.Errorf("results differ:\n got %v\nwant %v", got.results, want.results)
		}
	})
}

func TestOneKeyWithVeryManyOpenSessions(t *testing.T) {
	t.Parallel()
	const sessions = 50_000
	var lines []string
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(sessions) {
		lines = append(lines, fmt.Sprintf(`{"k":1,"t":%d}`, 3*i))
	}
	d := newDriver(t, nil, "KEY=k", "GAP=2s", "WATERMARK_DELAY=30d").feed(lines...)
	if d.state.Size().Open != sessions {
		t.Fatalf("%d sessions are open", d.state.Size().Open)
	}
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"k":1,"t":%d.5}`, 3*(sessions-1-i)+1)
	}
	d.feed(lines...).flush()
	if len(d.results) != 1 {
		t.Fatalf("bridging left %d sessions", len(d.results))
	}
	testbed.Mentions(t, d.results[0], fmt.Sprintf(`"events":%d,`, 2*sessions))
}

func TestCheckpointsFollowWhatChanged(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 20_000 {
		lines = append(lines, fmt.Sprintf(`{"k":%d,"t":1000}`, i))
	}
	d := newDriver(t, nil, "KEY=k", "GAP=1m").feed(lines...)
	estimate := d.state.ChangedBytes()
	all := len(d.state.AppendChanges(nil))
	if few := len(d.feed(lines[:10]...).state.AppendChanges(nil)); few > all/500 || estimate < all || estimate > 3*all {
		t.Errorf("10 changes took %d bytes; 20,000 took %d, estimated at %d", few, all, estimate)
	}

	// Once nothing can be late for their sake, the sessions leave nothing behind.
	d.feed(`{"k":"clock","t":2000}`).state.AppendChanges(nil)
	d.state.BeginBase()
	d.state.SweepBase(math.MaxInt32)
	if base := len(d.state.AppendChanges(nil)); base > 100 {
		t.Errorf("a base of one session takes %d bytes", base)
	}
}

func TestAJumpOfTheWatermarkComesInSteps(t *testing.T) {
	t.Parallel()
	d := newDriver(t, nil, "KEY=k")
	for i := range 20 {
		var lines []string
		for j := range 1000 {
			lines = append(lines, fmt.Sprintf(`{"k":"%d-%d","t":0}`, i, j))
		}
		d.feed(lines...)
	}
	d.state.Idle(time.Hour)
	d.worker.Process(d.state, record.Partition{}, nil, clock, d)
	if first := len(d.results); first == 0 || first > 10_000 || len(d.feed().results) != 20_000 {
		t.Errorf("the first step closed %d sessions, and all steps %d", first, len(d.results))
	}
}
