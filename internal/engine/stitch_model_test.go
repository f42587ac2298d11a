package engine_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// touch is an event for STITCH. Its time is in seconds, and an id is "" if the event has none.
type touch struct {
	id, time        int
	device, user    string
	resets, forgets bool
	line            string

	person string // once the model has decided it
}

func (v *touch) compare(other *touch) int {
	return cmp.Or(cmp.Compare(v.time, other.time), cmp.Compare(v.id, other.id))
}

// touchMix says what a random stream has besides kiosks, logouts, placeholders, ties and disorder.
type touchMix struct{ stragglers, requests bool }

const stitchDelay = 5 // in seconds, as newJob sets it

func randomTouches(random *rand.Rand, count int, mix touchMix) (touches []*touch, lines []string) {
	spell := func(id string) string {
		if id == "" {
			return pick(random, "null", `""`, `" "`, `"Undefined"`, "0", "false", `"n/a"`, "-1")
		}
		return pick(random, id, `"`+id+`"`)
	}
	for id := range count {
		v := &touch{id: id, time: 1000 + id/2 - random.IntN(stitchDelay), resets: random.IntN(15) == 0}
		v.device = pick(random, "1", "2", "3", "4", "5", "6", "7", "8", "")
		v.user = pick(random, "", "", "", "", "", "", "", "", "1", "2", "3")
		if mix.stragglers && random.IntN(8) == 0 {
			v.time -= random.IntN(60)
		}
		v.forgets = mix.requests && v.user != "" && random.IntN(12) == 0
		v.line = fmt.Sprintf(`{"id":%d,"t":%d,"d":%s,"u":%s,"out":%t,"forget":%t}`,
			id, v.time, spell(v.device), spell(v.user), v.resets, v.forgets)
		touches = append(touches, v)
		lines = append(lines, v.line)
	}
	return touches, lines
}

// stitchModel takes one event at a time, and looks at all earlier events for each decision.
type stitchModel struct {
	lookback, remember int

	watermark int
	known     []*touch // that can link or cut, in order
	waiting   []*touch
	erasedAt  map[string]int // by user

	decided []*touch
	// judgedAt has, for each straggler's id, the watermark that the next stage had for it.
	judgedAt map[int]int
	rejected []string
}

func newStitchModel(random *rand.Rand) *stitchModel {
	return &stitchModel{
		lookback:  pick(random, 0, 4, 12),
		remember:  pick(random, 0, 7, 1000),
		watermark: math.MinInt32,
		erasedAt:  map[string]int{},
		judgedAt:  map[int]int{},
	}
}

func (m *stitchModel) from() string {
	return fmt.Sprintf(" FROM STITCH(e, device => d, user => u, lookback => '%ds', remember => '%ds', "+
		"reset_when => out) ", m.lookback, m.remember)
}

func (m *stitchModel) run(touches []*touch) {
	for _, v := range touches {
		if v.device == "" && v.user == "" {
			m.rejected = append(m.rejected, fmt.Sprint(v.id, ":null_key"))
			continue
		}
		m.take(v)
		m.raise(v.time - stitchDelay)
	}
	m.raise(math.MaxInt32)
}

func (m *stitchModel) take(v *touch) {
	if v.forgets {
		m.erase(v)
		return
	}
	erasedAt, isErased := m.erasedAt[v.user]

	link := *v
	switch {
	case isErased && v.time <= erasedAt:
		link.user = ""
		link.resets = v.resets || v.time >= m.watermark
	case v.time < m.watermark:
		m.judgedAt[v.id] = m.watermark
		for _, row := range m.waiting {
			m.judgedAt[v.id] = min(m.judgedAt[v.id], row.time)
		}
		now, _ := m.userBefore(&touch{id: math.MaxInt, time: m.watermark, device: v.device})
		m.decide(v, cmp.Or(v.user, now))
		link.user = ""
	case v.user != "":
		m.decide(v, v.user)
	default:
		m.waiting = append(m.waiting, v)
	}
	if v.device != "" && (link.user != "" || link.resets) {
		m.known = append(m.known, &link)
		slices.SortFunc(m.known, (*touch).compare)
	}
}

func (m *stitchModel) decide(v *touch, user string) {
	v.person = "device:" + v.device
	if user != "" {
		v.person = "user:" + user
	}
	m.decided = append(m.decided, v)
}

// userBefore returns the user that a row may take from before it, and the last time at which a later user would win.
func (m *stitchModel) userBefore(row *touch) (user string, deadline int) {
	for _, v := range slices.Backward(m.known) {
		if v.device != row.device || v.compare(row) >= 0 {
			continue
		}
		if !v.resets && row.time-v.time <= m.remember {
			return v.user, row.time + min(m.lookback, row.time-v.time-1)
		}
		break
	}
	return "", row.time + m.lookback
}

// userOf returns a row's user as things stand, and whether no later event could change that.
func (m *stitchModel) userOf(row *touch) (user string, isFinal bool) {
	user, deadline := m.userBefore(row)
	if row.resets {
		return user, row.time <= m.watermark
	}
	for _, v := range m.known {
		if v.device == row.device && v.compare(row) > 0 && v.time <= deadline {
			return cmp.Or(v.user, user), v.time <= m.watermark
		}
	}
	return user, row.time <= m.watermark && deadline < m.watermark
}

func (m *stitchModel) raise(watermark int) {
	m.watermark = max(m.watermark, watermark)
	m.waiting = slices.DeleteFunc(m.waiting, func(row *touch) bool {
		user, isFinal := m.userOf(row)
		if isFinal {
			m.decide(row, user)
		}
		return isFinal
	})
}

func (m *stitchModel) erase(request *touch) {
	m.erasedAt[request.user] = max(m.erasedAt[request.user], request.time)
	m.waiting = slices.DeleteFunc(m.waiting, func(row *touch) bool {
		user, _ := m.userOf(row)
		return user == request.user
	})
	for _, v := range m.known {
		if v.user == request.user {
			v.user = ""
			v.resets = true
		}
	}
}

// newStitcher returns a driver with a shuffle before STITCH, and one before each stage that needs one.
func newStitcher(t testing.TB, random *rand.Rand, sources int, settings ...string) *driver {
	job := newJob(t, settings...)
	layout := task.Layout{Inputs: record.Topic{Name: "clicks", Partitions: int32(sources)}.AllPartitions()}
	for number, stage := range job.Plan.Stages {
		if number == 0 || stage.Exchange {
			layout.Shuffles = append(layout.Shuffles, shuffleBefore(number, 3))
		}
	}
	return startDriver(t, random, job, layout)
}

func TestStitchedEventsEqualAModel(t *testing.T) {
	forSeeds(t, 15, func(t *testing.T, random *rand.Rand) {
		touches, lines := randomTouches(random, 250, touchMix{stragglers: true, requests: true})
		m := newStitchModel(random)
		m.run(touches)
		var want []string
		for _, v := range m.decided {
			want = append(want, fmt.Sprintf(`{"id":%d,"person":%q}`, v.id, v.person))
		}

		settings := []string{"QUERY=SELECT id, person" + m.from(), "FORGET_WHEN=forget"}
		plain := newDriver(t, nil, settings...).feed(lines...).flush()
		testbed.SameLines(t, sorted(strings.Fields(withoutStamps(strings.Join(plain.results, " ")))), sorted(want))
		testbed.SameLines(t, plain.rejected, m.rejected)
		testbed.SameLines(t, newDriver(t, random, settings...).feed(lines...).flush().results, plain.results)
	})
}

func TestOnlyTheStageAfterStitchFindsAStragglerLate(t *testing.T) {
	forSeeds(t, 15, func(t *testing.T, random *rand.Rand) {
		touches, lines := randomTouches(random, 250, touchMix{stragglers: true})
		m := newStitchModel(random)
		m.run(touches)
		lateness := pick(random, 0, 15)
		want := m.rejected
		for _, v := range m.decided {
			if watermark, straggles := m.judgedAt[v.id]; straggles && (v.time/10+1)*10 <= watermark-lateness {
				want = append(want, fmt.Sprint(v.id, ":late"))
			}
		}

		query := "SELECT person, count(*) AS n" + m.from() + "GROUP BY person, TUMBLE('10s')"
		query = pick(random, query, "SELECT sum(n) FROM ("+query+") GROUP BY TUMBLE('30s')")
		d := newDriver(t, random, "QUERY="+query, fmt.Sprintf("ALLOWED_LATENESS=%ds", lateness)).feed(lines...).flush()
		testbed.SameLines(t, sorted(d.rejected), sorted(want))
		checkLettersAndCounts(t, d, lines)
	})
}

// checkLettersAndCounts checks that each dead letter is its event's record, and that each event is counted once.
func checkLettersAndCounts(t *testing.T, d *driver, lines []string) {
	t.Helper()
	for _, letter := range d.letters {
		offset := letter.record.Offset
		if offset < 0 || string(letter.record.Value) != lines[offset] || letter.from.Topic != "clicks" {
			t.Errorf("a dead letter is %v", letter)
		}
	}
	if refused := d.counts[engine.Late] + d.counts[engine.Bad]; d.counts.Total() != int64(len(lines)) ||
		refused != int64(len(d.letters)) {
		t.Errorf("%d events with %d dead letters are counted as %v", len(lines), len(d.letters), d.counts)
	}
}

// afterStitch has what may follow FROM in a query of touchColumns.
var afterStitch = []string{
	"GROUP BY person, SESSION('4s')",
	"GROUP BY person, SESSION('6s', max_events => 4, end_when => out)",
	"GROUP BY person, HOP('4s', '12s')",
}

const touchColumns = "QUERY=SELECT person, count(*), first(id), last(id), array_agg(id), funnel(id % 2 = 0, id % 3 = 0)"

func TestWindowsOverStitchEqualThoseOverTheModelsPersons(t *testing.T) {
	forSeeds(t, 5, func(t *testing.T, random *rand.Rand) {
		touches, lines := randomTouches(random, 200, touchMix{})
		m := newStitchModel(random)
		m.run(touches)
		var withPersons []string
		for _, v := range touches {
			if v.person != "" {
				withPersons = append(withPersons, fmt.Sprintf(`{"person":%q,%s`, v.person, v.line[1:]))
			}
		}
		window := pick(random, afterStitch...)
		want := newDriver(t, nil, touchColumns+" FROM e "+window).feed(withPersons...).flush().results

		settings := []string{touchColumns + m.from() + window, "DEDUP_BY=id"}
		retried := slices.Insert(lines, 105, lines[95:100]...)
		rescaled := newDriver(t, random, settings...)
		for some := range slices.Chunk(retried, 50) {
			rescaled.feed(some...).rescale(1 + random.IntN(4))
		}
		for _, d := range []*driver{
			newDriver(t, random, settings...).feed(retried...),
			newTieredDriver(t, random, settings...).feed(retried...),
			newStitcher(t, random, 1, settings...).feed(retried...),
			rescaled,
		} {
			testbed.SameLines(t, sorted(d.flush().results), sorted(want))
		}
	})
}

func TestPanesOverStitchDependOnNoBatchOrRestore(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, random *rand.Rand) {
		_, lines := randomTouches(random, 250, touchMix{stragglers: true, requests: true})
		settings := []string{
			touchColumns + newStitchModel(random).from() + pick(random, afterStitch...),
			"FORGET_WHEN=forget", pick(random, "ALLOWED_LATENESS=0s", "ALLOWED_LATENESS=20s"),
		}
		want := newDriver(t, nil, settings...).feed(lines...).flush()
		got := newDriver(t, random, settings...).feed(lines...).flush()
		testbed.SameLines(t, got.results, want.results)
		testbed.SameLines(t, got.rejected, want.rejected)
	})
}

func TestAStragglerKeepsItsRecordThroughBothShuffles(t *testing.T) {
	forSeeds(t, 3, func(t *testing.T, random *rand.Rand) {
		_, lines := randomTouches(random, 250, touchMix{stragglers: true})
		query := "QUERY=SELECT count(*) AS n" + newStitchModel(random).from() + "GROUP BY person, SESSION('4s')"
		for _, d := range []*driver{newStitcher(t, random, 2, query), newDirect(t, random, 2, query)} {
			for some := range slices.Chunk(lines, 10) {
				d.feed(some...)
			}
			inSessions := 0
			for _, session := range parseResults[struct{ N int }](t, d.flush().results) {
				inSessions += session.N
			}
			checkLettersAndCounts(t, d, lines)
			if inSessions+len(d.letters) != len(lines) || d.counts[engine.Late] == 0 {
				t.Errorf("the sessions have %d events, and the counts are %v", inSessions, d.counts)
			}
		}
	})
}
