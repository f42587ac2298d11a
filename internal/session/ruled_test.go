package session

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

var seedFactor = flag.Uint64("seed-factor", 1, "run this many times as many seeds in the tests of session rules")

const second = 1_000_000

func forSeeds(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	for seed := range seeds * *seedFactor {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// scene is a choice of rules and settings. Its durations are in seconds, and a rule that is not chosen is zero.
type scene struct {
	gap, maxDuration, maxEvents     int64
	computedGap, endWhen, startWhen bool
	splitValues                     int

	lateness                      int64
	early, interleaved, hasHaving bool
}

// randomScene chooses one rule at least, and often only one, since few rules let the operator hold less.
func randomScene(random *rand.Rand, gap int64) scene {
	var s scene
	for s == (scene{}) {
		oneIn := 2 + random.IntN(4)
		chosen := func() bool { return random.IntN(oneIn) == 0 }
		s.computedGap = chosen()
		s.endWhen = chosen()
		s.startWhen = chosen()
		if chosen() {
			s.maxDuration = 1 + random.Int64N(5*gap)
		}
		if chosen() {
			s.maxEvents = 1 + random.Int64N(gap)
		}
		if chosen() {
			s.splitValues = 1 + random.IntN(2)
		}
	}
	s.gap = gap
	s.lateness = random.Int64N(3) * random.Int64N(3*gap)
	s.early = random.IntN(3) == 0
	s.interleaved = random.IntN(3) == 0
	s.hasHaving = random.IntN(4) == 0
	return s
}

// header returns the lines of a script before its steps. The standard deviation shows in its last
// digits whether rows are accumulated in the same order in every run.
func (s scene) header() []string {
	window := fmt.Sprintf("'%ds'", s.gap)
	if s.computedGap {
		window = fmt.Sprintf("CASE WHEN f = 1 THEN '2s' WHEN f = 2 THEN '%ds' ELSE %s END", 2*s.gap, window)
	}
	addRule := func(isChosen bool, rule string) {
		if isChosen {
			window += ", " + rule
		}
	}
	addRule(s.maxDuration > 0, fmt.Sprintf("max_duration => '%ds'", s.maxDuration))
	addRule(s.maxEvents > 0, fmt.Sprint("max_events => ", s.maxEvents))
	addRule(s.endWhen, "end_when => f = 3")
	addRule(s.startWhen, "start_when => f = 4")
	addRule(s.splitValues == 1, "split_on => if(f IN (5, 6), f)")
	addRule(s.splitValues == 2, "split_on => (if(f IN (5, 6), f), if(f IN (7, 8), f))")

	query := fmt.Sprintf("query SELECT k, count(f), stddev(n), sum(n) FROM e GROUP BY k, SESSION(%s)", window)
	if s.hasHaving {
		query += " HAVING count(f) % 3 <> 0"
	}
	lines := []string{query, fmt.Sprintf("set lateness %ds", s.lateness)}
	if s.early {
		lines = append(lines, "set early")
	}
	if s.interleaved {
		lines = append(lines, "set interleaved")
	}
	return lines
}

// sceneEvent is an event of a scene, with its time in microseconds. The query's rules read its feature.
type sceneEvent struct {
	key            string
	time, position int64
	feature        int
	n              int64
	isInert        bool
}

func (e sceneEvent) String() string {
	return fmt.Sprintf("event %d@%d k=%s f=%d n=%d", e.time/second, e.position, e.key, e.feature, e.n)
}

func (e sceneEvent) compare(other sceneEvent) int {
	return cmp.Or(cmp.Compare(e.time, other.time), cmp.Compare(e.position, other.position))
}

func (s scene) gapOf(e sceneEvent) int64 {
	switch {
	case s.computedGap && e.feature == 1:
		return 2 * second
	case s.computedGap && e.feature == 2:
		return 2 * s.gap * second
	}
	return s.gap * second
}

// batchSession is a session as a batch engine finds it.
type batchSession struct {
	operator.WindowID
	first               sceneEvent
	end                 int64
	reason              windowspec.CloseReason
	events, counted, ns int64
}

func describePane(key string, id operator.WindowID, end int64, reason, events, sum any) string {
	return fmt.Sprintf("%s %v to %d by %v: %v events, sum %v", key, id, end, reason, events, sum)
}

func (b *batchSession) String() string {
	return describePane(b.first.key, b.WindowID, b.end, b.reason, b.events, b.ns)
}

// cutBefore returns the rule by which an event does not join the session that another event has started.
func (s scene) cutBefore(first, e sceneEvent) windowspec.CloseReason {
	isWatched := e.feature >= 5 && e.feature < 5+2*s.splitValues
	switch {
	case e.isInert:
		return ""
	case s.startWhen && e.feature == 4:
		return windowspec.StartWhen
	case isWatched && e.feature != first.feature:
		return windowspec.SplitOn
	}
	return ""
}

// cutInOrder returns the sessions of one key's sorted events.
func (s scene) cutInOrder(events []sceneEvent) (sessions []*batchSession) {
	b := &batchSession{WindowID: operator.WindowID{Start: math.MinInt64}, end: math.MinInt64}
	for _, e := range events {
		joins := e.time < b.end && (b.reason == windowspec.ByGap || b.reason == windowspec.MaxDuration)
		if rule := s.cutBefore(b.first, e); joins && rule != "" {
			b.end = e.time
			b.reason = rule
			joins = false
		}
		if !joins {
			b = &batchSession{WindowID: operator.WindowID{Start: e.time, Number: b.NextNumber(e.time)}, first: e}
			sessions = append(sessions, b)
		}

		b.events++
		b.ns += e.n
		if !joins || !e.isInert {
			s.count(b, e)
		}
	}
	return sessions
}

// count sets the end of a session by its latest event.
func (s scene) count(b *batchSession, e sceneEvent) {
	b.counted++
	b.end = e.time + s.gapOf(e)
	b.reason = windowspec.ByGap
	switch longest := b.Start + s.maxDuration*second; {
	case b.counted == s.maxEvents:
		b.end = e.time + 1
		b.reason = windowspec.MaxEvents
	case s.endWhen && e.feature == 3 && !e.isInert:
		b.end = e.time + 1
		b.reason = windowspec.EndWhen
	case s.maxDuration > 0 && b.end > longest:
		b.end = longest
		b.reason = windowspec.MaxDuration
	}
}

// batchModel cuts all of a key's accepted events anew after each of them.
type batchModel struct {
	scene
	watermark int64
	accepted  map[string][]sceneEvent
	sessions  map[string][]*batchSession
	script    []string
	closed    map[string]bool // the descriptions of the sessions that have closed
	panes     []string        // the same in order, as far as they pass HAVING
}

func newBatchModel(s scene) *batchModel {
	return &batchModel{
		scene:    s,
		accepted: map[string][]sceneEvent{},
		sessions: map[string][]*batchSession{},
		script:   append(s.header(), "watermark 0"),
		closed:   map[string]bool{},
	}
}

func (m *batchModel) closesAt(b *batchSession) int64 {
	isCutByNext := b.reason == windowspec.StartWhen || b.reason == windowspec.SplitOn
	if isCutByNext && (m.interleaved || b.end == b.Start) {
		return b.end + 1
	}
	return b.end
}

// offer applies the three rules of lateness. Only the order of events can say what a shared microsecond belongs to.
func (m *batchModel) offer(e sceneEvent) {
	m.script = append(m.script, e.String())
	expiry := m.watermark - m.lateness*second
	var isInside, isBeforeExpired, followsHeld bool
	for _, b := range m.sessions[e.key] {
		if m.closesAt(b) <= expiry {
			isBeforeExpired = e.time < m.closesAt(b)
		} else if b.Start <= e.time && e.time < m.closesAt(b) {
			isInside = true
			followsHeld = followsHeld || b.first.compare(e) < 0
		}
	}
	if (isBeforeExpired && !followsHeld) || (!isInside && e.time+m.gapOf(e) <= expiry) {
		return
	}

	e.isInert = e.time+m.gapOf(e) < expiry
	m.accepted[e.key] = append(m.accepted[e.key], e)
	slices.SortFunc(m.accepted[e.key], sceneEvent.compare)
	m.sessions[e.key] = m.cutInOrder(m.accepted[e.key])
	m.notePanes()
}

func (m *batchModel) raise(watermark int64) {
	m.script = append(m.script, fmt.Sprint("watermark ", watermark/second))
	m.watermark = watermark
	m.notePanes()
}

func (m *batchModel) passes(b *batchSession) bool { return !m.hasHaving || b.events%3 != 0 }

func (m *batchModel) notePanes() {
	var closing []*batchSession
	for _, key := range slices.Sorted(maps.Keys(m.sessions)) {
		for _, b := range m.sessions[key] {
			if m.closesAt(b) <= m.watermark && !m.closed[b.String()] {
				m.closed[b.String()] = true
				closing = append(closing, b)
			}
		}
	}
	slices.SortStableFunc(closing, func(a, b *batchSession) int { return cmp.Compare(m.closesAt(a), m.closesAt(b)) })
	for _, b := range closing {
		if m.passes(b) {
			m.panes = append(m.panes, b.String())
		}
	}
}

// traffic says how a random script's events are spread. Its times are in seconds.
type traffic struct {
	events, keys  int
	behind, ahead int64 // how far from the watermark an event can be
	maxStep       int64 // of the watermark
	features      int   // about one event in this many has each feature
}

func (m *batchModel) run(random *rand.Rand, load traffic) {
	for i := range int64(load.events) {
		if random.IntN(3) == 0 {
			m.raise(m.watermark + random.Int64N(load.maxStep+1)*second)
		}
		if m.early && random.IntN(load.events/8) == 0 {
			m.script = append(m.script, "early")
		}
		e := sceneEvent{
			key:      fmt.Sprint("k", random.IntN(load.keys)),
			time:     m.watermark + (random.Int64N(load.behind+load.ahead+1)-load.behind)*second,
			position: i,
			feature:  random.IntN(load.features),
			n:        random.Int64N(1 << 20),
		}
		// An inert event that sorts before its session's first event would make the model start the session with it.
		if m.interleaved && e.time+m.gapOf(e) >= m.watermark-m.lateness*second {
			e.position += random.Int64N(3) << 20
		} else if m.interleaved {
			e.position += 3 << 20
		}
		m.offer(e)
	}
	m.raise(m.watermark + (load.ahead+2*m.gap+m.lateness+1)*second)
}

// paneReader upserts panes by their ids, and checks each pane against those that it supersedes.
type paneReader struct {
	t      *testing.T
	live   map[string]operatortest.Result // by key and id
	closed []string                       // the panes that are not early, without repeats
}

func describeResultPane(r operatortest.Result) string {
	id := operator.WindowID{Start: r.Start, Number: uint64(r.Number)}
	return describePane(r.Key, id, r.End, r.Reason, r.Values[0], r.Values[2])
}

func (p *paneReader) read(r operatortest.Result) {
	ownID := fmt.Sprint(r.Key, operator.WindowID{Start: r.Start, Number: uint64(r.Number)})
	var leastIndex uint64
	for _, void := range r.Pane.Voids {
		voided, isLive := p.live[fmt.Sprint(r.Key, void)]
		if !isLive {
			p.t.Fatalf("%+v voids a pane that is not live", r)
		}
		leastIndex = max(leastIndex, voided.Pane.Index+1)
		delete(p.live, fmt.Sprint(r.Key, void))
	}

	replaced, replaces := p.live[ownID]
	if replaces {
		leastIndex = max(leastIndex, replaced.Pane.Index+1)
	}
	if r.Pane.Index < leastIndex || (replaces && (r.Fails || r.Pane.Timing == "")) {
		p.t.Fatalf("%+v cannot follow %+v", r, replaced)
	}
	if r.Fails {
		return
	}

	p.live[ownID] = r
	if r.Reason != "" && !slices.Contains(p.closed, describeResultPane(r)) {
		p.closed = append(p.closed, describeResultPane(r))
	}
}

// check runs the model's script, and counts the sessions that each rule has ended.
func (m *batchModel) check(t *testing.T, factory operatortest.Factory, reasons map[windowspec.CloseReason]int) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(m.script, "\n"))
		}
	})
	reader := paneReader{t: t, live: map[string]operatortest.Result{}}
	for _, result := range operatortest.Run(t, factory, append(m.script, "flush")) {
		reader.read(result)
	}
	operatortest.SameLines(t, reader.closed, m.panes)

	var got, want []string
	for _, result := range reader.live {
		got = append(got, describeResultPane(result))
	}
	for _, b := range slices.Concat(slices.Collect(maps.Values(m.sessions))...) {
		reasons[b.reason]++
		if m.passes(b) {
			want = append(want, b.String())
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	operatortest.SameLines(t, got, want)
}

func TestStragglersCutSessionsAsABatchWould(t *testing.T) {
	reasons := map[windowspec.CloseReason]int{}
	forSeeds(t, 30, func(t *testing.T, random *rand.Rand) {
		m := newBatchModel(randomScene(random, 6))
		m.run(random, traffic{
			events:   70,
			keys:     1 + random.IntN(2),
			behind:   random.Int64N(2*m.gap + m.lateness + 3),
			ahead:    random.Int64N(3) * random.Int64N(4*m.gap),
			maxStep:  1 + random.Int64N(2*m.gap),
			features: 9 + random.IntN(20),
		})
		m.check(t, []operatortest.Factory{newOperator, newDefaultOperator}[random.IntN(3)/2], reasons)
	})
	if len(reasons) != len(closeReasons) || slices.Min(slices.Collect(maps.Values(reasons))) < 10 {
		t.Errorf("a rule was hardly tried: %v", reasons)
	}
}

// The sessions here have hundreds of events, so that they are cut by summaries and rebuilt from cached accumulators.
func TestStragglersCutLongSessionsAsABatchWould(t *testing.T) {
	forSeeds(t, 1, func(t *testing.T, random *rand.Rand) {
		m := newBatchModel(randomScene(random, 400))
		m.run(random, traffic{
			events:   600,
			keys:     1,
			behind:   m.gap + m.lateness/2,
			ahead:    random.Int64N(m.gap),
			maxStep:  6,
			features: 300,
		})
		m.check(t, newDefaultOperator, map[windowspec.CloseReason]int{})
	})
}

func TestARuleThatNeverFiresChangesNothing(t *testing.T) {
	idleRules := []string{
		"'6s', max_duration => '24h'",
		"'6s', max_events => 1000",
		"'6s', end_when => f < 0, start_when => f < -1, split_on => k",
		"CASE WHEN f < 0 THEN '1s' ELSE '6s' END",
	}
	forSeeds(t, 8, func(t *testing.T, random *rand.Rand) {
		s := randomScene(random, 6)
		m := newBatchModel(scene{
			gap:         s.gap,
			lateness:    s.lateness,
			early:       s.early,
			interleaved: s.interleaved,
			hasHaving:   s.hasHaving,
		})
		m.run(random, traffic{
			events:   70,
			keys:     2,
			behind:   random.Int64N(4*m.gap + m.lateness),
			ahead:    random.Int64N(8 * m.gap),
			maxStep:  1 + random.Int64N(2*m.gap),
			features: 9,
		})
		want := operatortest.Transcript(t, newOperator, m.script)

		m.script[0] = strings.Replace(m.script[0], "'6s'", idleRules[random.IntN(len(idleRules))], 1)
		operatortest.SameLines(t, operatortest.Transcript(t, newOperator, m.script), want)
	})
}

// newLimitedOperator returns an operator whose keys may hold only eight events.
func newLimitedOperator(c operatortest.Config) operator.Operator {
	o := newRuled(c.Stage.Session, c.Spec)
	o.limits.events = 8
	return o
}

func TestAKeyAtItsLimitGetsTheSessionsOfTheEventsThatWereTaken(t *testing.T) {
	var refused, taken int
	forSeeds(t, 8, func(t *testing.T, random *rand.Rand) {
		// The watermark stands still, so that the limit is the only reason to refuse an event.
		s := randomScene(random, 6)
		s.early = false
		offered := newBatchModel(s)
		var events []sceneEvent
		for i := range int64(80) {
			events = append(events, sceneEvent{
				key:      "k",
				time:     (10 + i/2 + random.Int64N(1+random.Int64N(9))) * second,
				position: i,
				feature:  random.IntN(30),
				n:        i,
			})
			offered.offer(events[i])
		}
		offered.raise(100 * second)

		m := newBatchModel(s)
		transcript := operatortest.Transcript(t, newLimitedOperator, offered.script)
		for _, e := range events {
			if slices.Contains(transcript, e.String()+": over its key's limit") {
				refused++
			} else {
				taken++
				m.offer(e)
			}
		}
		m.raise(100 * second)
		m.script = offered.script
		m.check(t, newLimitedOperator, map[windowspec.CloseReason]int{})
	})
	if refused < 20 || taken < refused {
		t.Errorf("%d events were refused, and %d were taken", refused, taken)
	}
}

func TestOnlyAStuckClockLosesEventsToTheLimit(t *testing.T) {
	script := []string{"", "watermark 0"}
	for i := range 40 {
		script = append(script, "event 5 k=bot", fmt.Sprintf("event %d k=busy", 5+i))
	}
	script = append(script, "size", "flush")

	script[0] = "query SELECT k, count(*) FROM e GROUP BY k, SESSION('10s', max_events => 30)"
	got := operatortest.Transcript(t, newLimitedOperator, script)
	operatortest.SameLines(t, slices.Compact(got), []string{
		"open 3, closed 0, waiting 16, keys 0",
		"bot [5, 15) by gap: 8",
		"busy [5, 34.000001) by max_events: 30",
		"busy [35, 54) by gap: 10",
		"event 5 k=bot: over its key's limit",
	})

	// No straggler can make this rule cut among these events, so none of them is held.
	script[0] = "query SELECT k, count(*) FROM e GROUP BY k, SESSION('10s', max_duration => '1h')"
	operatortest.SameLines(t, operatortest.Transcript(t, newLimitedOperator, script), []string{
		"open 2, closed 0, waiting 0, keys 0",
		"bot [5, 15) by gap: 40",
		"busy [5, 54) by gap: 40",
	})
}
