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

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// This file has random scenarios of sessions, and a naive model of what they must give. Times are whole seconds,
// so that ties and exact gaps are common.

type event struct {
	Key    string  `json:"k"`
	Time   int     `json:"t"`
	N      *int    `json:"n"`
	Page   string  `json:"p"`
	Price  float64 `json:"f"`
	Hidden bool    `json:"hidden"` // WHERE removes it
	ID     string  `json:"id,omitempty"`
	offset int
}

func (e event) hasN(n int) bool { return e.N != nil && *e.N == n }

func byTime(a, b event) int { return cmp.Or(a.Time-b.Time, a.offset-b.offset) }

type scenario struct {
	events                []event
	gap, delay            int
	lateness, dedupWindow int
	rules                 rules
	early                 bool
	oddOnly               bool // HAVING keeps the sessions with an odd count
}

// disorder says how far out of order a scenario's events are.
type disorder int

const (
	withinDelay disorder = iota
	beyondDelay
)

func newScenario(random *rand.Rand, kind disorder) scenario {
	s := scenario{gap: 1 + random.IntN(20), delay: random.IntN(1 << random.IntN(10))}
	keys := 1 + random.IntN(1<<random.IntN(8))
	maxStep := 1 + random.IntN(8)
	maxBehind := s.delay
	if kind == beyondDelay {
		maxBehind += random.IntN(4 * s.gap)
	}

	now := 100_000
	for offset := range 1 + random.IntN(600) {
		now += random.IntN(maxStep+1) * random.IntN(2)
		if random.IntN(200) == 0 {
			now += 100
		}
		e := event{
			Key:    fmt.Sprint("k", random.IntN(keys)),
			Time:   now - random.IntN(maxBehind+1),
			Page:   fmt.Sprint("/", random.IntN(60)),
			Price:  random.Float64() * 100,
			Hidden: random.IntN(10) == 0,
			offset: offset,
		}
		if random.IntN(4) > 0 {
			e.N = new(random.IntN(21) - 10)
		}
		s.events = append(s.events, e)
	}
	return s
}

func newLateScenario(random *rand.Rand) scenario {
	s := newScenario(random, beyondDelay)
	s.lateness = random.IntN(1 << random.IntN(8))
	return s
}

// addRetries gives most events an id, and sends some again, soon or much later, with their own time or a new one.
func (s *scenario) addRetries(random *rand.Rand) {
	s.dedupWindow = 1 + random.IntN(1<<random.IntN(8))
	var events []event
	for i, e := range s.events {
		if random.IntN(10) > 0 {
			e.ID = fmt.Sprint(i % 97)
		}
		events = append(events, e)
		if random.IntN(3) > 0 {
			continue
		}
		back := random.IntN(1 << random.IntN(7))
		retry := events[max(0, len(events)-1-back)]
		if random.IntN(2) == 0 {
			retry.Time = e.Time
		}
		events = append(events, retry)
	}

	for i := range events {
		events[i].offset = i
	}
	s.events = events
}

func (s scenario) window() string { return "SESSION(" + s.rules.sql(s.gap) + ")" }

// timeSettings returns the scenario's settings other than its query.
func (s scenario) timeSettings() []string {
	settings := []string{fmt.Sprintf("WATERMARK_DELAY=%ds", s.delay), fmt.Sprintf("ALLOWED_LATENESS=%ds", s.lateness)}
	if s.early {
		settings = append(settings, "EARLY_INTERVAL=1s")
	}
	if s.dedupWindow > 0 {
		settings = append(settings, "DEDUP_BY=id", fmt.Sprintf("DEDUP_WINDOW=%ds", s.dedupWindow))
	}
	return settings
}

// settings returns the scenario's settings, with a query that selects the key and some columns.
func (s scenario) settings(columns string) []string {
	query := fmt.Sprintf("QUERY=SELECT k, %s FROM e WHERE NOT hidden GROUP BY k, %s", columns, s.window())
	if s.oddOnly {
		query += " HAVING count(*) % 2 = 1"
	}
	return with(s.timeSettings(), query)
}

func (s scenario) lines(t *testing.T) []string {
	var lines []string
	for _, e := range s.events {
		text, err := json.Marshal(e)
		testbed.Must(t, err)
		lines = append(lines, string(text))
	}
	return lines
}

// run feeds the scenario to the engine, and flushes it.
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

// session is a result, as the model computes it and as the engine's result is read.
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

const sessionColumns = `epoch(window_start) AS start, epoch(window_end) AS "end", count(*), sum(n) AS sum,
	min(n) AS min, first(p) AS first, last(p) AS last, count(DISTINCT p) AS "distinct", array_agg(p) AS pages,
	max_by(p, n) AS best`

func byEnd(a, b session) int { return cmp.Or(a.End-b.End, cmp.Compare(a.K, b.K)) }

// parseResults reads each result as a T.
func parseResults[T any](t testing.TB, results []string) []T {
	var all []T
	for _, result := range results {
		var parsed T
		testbed.Must(t, json.Unmarshal([]byte(result), &parsed))
		all = append(all, parsed)
	}
	return all
}

func compareSessions(t *testing.T, got, want []session) {
	t.Helper()
	bothEmpty := len(got) == 0 && len(want) == 0
	if !bothEmpty && !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		t.Errorf("sessions differ:\n got %s\nwant %s", gotText, wantText)
	}
}

// batchSessions is the naive way: sort all events, and cut at each gap.
func batchSessions(events []event, gap int) []session {
	events = slices.SortedFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), byTime(a, b))
	})
	var all []session
	start := 0
	for i, e := range events {
		endsSession := i+1 == len(events) || events[i+1].Key != e.Key || events[i+1].Time >= e.Time+gap
		if endsSession {
			all = append(all, sessionOf(events[start:i+1], gap))
			start = i + 1
		}
	}
	slices.SortFunc(all, byEnd)
	return all
}

// sessionOf takes a session's events in order.
func sessionOf(events []event, gap int) session {
	first := events[0]
	last := events[len(events)-1]
	s := session{
		K:     first.Key,
		Start: first.Time,
		End:   last.Time + gap,
		Count: len(events),
		First: first.Page,
		Last:  last.Page,
	}

	highest := math.MinInt
	for _, e := range events {
		if !slices.Contains(s.Pages, e.Page) {
			s.Distinct++
		}
		s.Pages = append(s.Pages, e.Page)
		if e.N == nil {
			continue
		}
		if s.Sum == nil {
			s.Sum = new(0)
			s.Min = new(*e.N)
		}
		*s.Sum += *e.N
		*s.Min = min(*s.Min, *e.N)
		if *e.N > highest {
			highest = *e.N
			s.Best = &e.Page
		}
	}
	return s
}

// outcomes is what the model expects to become of a scenario's events.
type outcomes struct {
	accepted []event
	late     []string // as in output.rejected
	counts   engine.Counts
}

func (o *outcomes) add(e event, outcome engine.Outcome) {
	o.counts[outcome]++
	switch outcome {
	case engine.Applied:
		o.accepted = append(o.accepted, e)
	case engine.Late:
		o.late = append(o.late, fmt.Sprint(e.offset, ":late"))
	}
}

// check compares the outcomes with the engine's.
func (o *outcomes) check(t *testing.T, d *driver) {
	t.Helper()
	if !slices.Equal(d.rejected, o.late) || d.counts != o.counts {
		t.Errorf("rejected %v, want %v; counted %v, want %v", d.rejected, o.late, d.counts, o.counts)
	}
}

// modelOutcomes decides on each event by recomputing its key's sessions from all that was accepted before.
func (s scenario) modelOutcomes() *outcomes {
	want := &outcomes{}
	acceptedByKey := map[string][]event{}
	seen := seenEvents{window: s.dedupWindow, life: max(s.dedupWindow, s.gap)}
	expiry := math.MinInt
	for _, e := range s.events {
		switch {
		case e.Hidden:
			want.add(e, engine.Filtered)
		case seen.has(e, expiry):
			want.add(e, engine.Skipped)
		case s.isLate(e, batchSessions(acceptedByKey[e.Key], s.gap), expiry):
			want.add(e, engine.Late)
		default:
			want.add(e, engine.Applied)
			acceptedByKey[e.Key] = append(acceptedByKey[e.Key], e)
			seen.add(e, expiry)
		}
		expiry = max(expiry, e.Time-s.delay-s.lateness)
	}
	return want
}

// isLate has the three rules of lateness. An event within a session that is still held is in time. Any other is
// late if a session of its own would have expired, or if it is before the end of a session that has expired.
func (s scenario) isLate(e event, sessions []session, expiry int) bool {
	isHeldAround := func(x session) bool { return x.End > expiry && x.Start <= e.Time && e.Time < x.End }
	expiredAfter := func(x session) bool { return x.End <= expiry && e.Time < x.End }
	if slices.ContainsFunc(sessions, isHeldAround) {
		return false
	}
	return e.Time+s.gap <= expiry || slices.ContainsFunc(sessions, expiredAfter)
}

// seenEvents is the naive way to find duplicates.
type seenEvents struct {
	window int // how near in time a duplicate is
	life   int // how long an id is remembered
	all    []seenEvent
}

type seenEvent struct {
	event
	until int
}

func (s *seenEvents) has(e event, expiry int) bool {
	return e.ID != "" && slices.ContainsFunc(s.all, func(seen seenEvent) bool {
		distance := max(seen.Time-e.Time, e.Time-seen.Time)
		return seen.Key == e.Key && seen.ID == e.ID && distance < s.window && seen.until > expiry
	})
}

func (s *seenEvents) add(e event, expiry int) {
	s.all = append(s.all, seenEvent{event: e, until: max(e.Time, expiry) + s.life})
}
