package status

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	timing = Timing{WatermarkDelay: 5 * time.Second, IdleTimeout: 30 * time.Second, CommitInterval: 500 * time.Millisecond}
)

// course is a partition at each second from noon.
type course func(second int) Partition

func at(second int) Instant { return At(noon.Add(time.Duration(second) * time.Second)) }

// flowing is never quite at its end, as under real traffic.
func flowing(second int) Partition {
	return Partition{Topic: "in", Local: true, Offset: Count(1000 + 100*second), End: Count(1020 + 100*second), Watermark: at(second - 5), Held: 7}
}

func silent(int) Partition {
	return Partition{Topic: "in", Local: true, Offset: 1000, End: 1000, Watermark: at(-5), Held: 7}
}

func (c course) but(change func(p *Partition, second int)) course {
	return func(second int) Partition {
		p := c(second)
		change(&p, second)
		return p
	}
}

func (c course) known(k Condition) course { return c.but(func(p *Partition, _ int) { p.Known = k }) }
func (c course) elsewhere() course        { return c.but(func(p *Partition, _ int) { p.Local = false }) }
func (c course) shuffle() course {
	return c.but(func(p *Partition, _ int) {
		p.Topic = "shuffle"
		p.Shuffle = true
	})
}

func TestWhichPartitionHoldsTimeBackAndWhy(t *testing.T) {
	live := course(flowing)
	quiet := course(silent)
	shuffle := live.shuffle()
	empty := quiet.but(func(p *Partition, _ int) {
		p.Offset = 0
		p.End = 0
		p.Watermark = Never
		p.Held = 0
	})
	backfill := live.but(func(p *Partition, _ int) {
		p.End = p.End + 1e6
		p.Watermark = p.Watermark - 3600e6
	})
	piling := quiet.but(func(p *Partition, second int) { p.End += Count(second) })
	following := quiet.known(Idle).elsewhere().but(func(p *Partition, second int) { p.Watermark = at(second - 6) })
	for name, c := range map[string]struct {
		courses []course
		seconds int
		forever bool // no idle timeout
		eager   bool
		fetch   time.Duration
		holder  string
		reason  Condition
		says    string
	}{
		"live traffic":                   {courses: []course{live, live.elsewhere(), shuffle}, reason: Live, says: "WATERMARK_DELAY, which is 5s"},
		"a short pause":                  {courses: []course{live, quiet}, seconds: 4, reason: Live},
		"quiet":                          {courses: []course{live, quiet}, holder: "in/1", reason: Quiet, says: "come for 20s. It becomes idle in about 10s, by SESSIONIZER_IDLE_TIMEOUT. Only its own keys"},
		"quiet, before a shuffle":        {courses: []course{live, quiet.elsewhere(), shuffle}, holder: "in/1", reason: Quiet, says: "Every key waits"},
		"quiet for ever":                 {courses: []course{quiet.elsewhere(), live, shuffle}, seconds: 99, forever: true, holder: "in/0", reason: Quiet, says: "IDLE_TIMEOUT is 0"},
		"quiet, with nothing open":       {courses: []course{quiet.but(func(p *Partition, _ int) { p.Held = 0 })}, says: "No window is waiting"},
		"idle":                           {courses: []course{quiet.known(Idle), quiet.elsewhere()}, seconds: 40, reason: Idle, says: "The clock moves time on"},
		"idle beside traffic":            {courses: []course{quiet.known(Idle), live}, reason: Live},
		"empty, by itself":               {courses: []course{empty, live}, reason: Live},
		"empty, before a shuffle":        {courses: []course{quiet, empty, shuffle}, holder: "in/1", reason: Empty, says: "has had no event"},
		"the slowest of a backfill":      {courses: []course{live.known(Paused), backfill, backfill.shuffle()}, holder: "in/1", reason: Lagging, says: "1,000,020 offsets behind"},
		"another's pause":                {courses: []course{piling.elsewhere(), backfill, shuffle}, holder: "in/1", reason: Lagging},
		"an open transaction":            {courses: []course{live, piling}, holder: "in/1", reason: Blocked, says: "20 offsets left, of which none could be read for 20s"},
		"a dead replica":                 {courses: []course{live, piling.elsewhere(), shuffle}, holder: "in/1", reason: Stalled, says: "has not moved for 20s"},
		"a dead replica, at its end":     {courses: []course{live, quiet.elsewhere(), shuffle}, seconds: 40, holder: "in/1", reason: Stalled},
		"a dead replica that was idle":   {courses: []course{live, quiet.known(Idle).elsewhere(), shuffle}, holder: "in/1", reason: Stalled},
		"an idle replica that follows":   {courses: []course{live, following, shuffle}, reason: Live},
		"a dead reader of the shuffle":   {courses: []course{live, piling.elsewhere().shuffle()}, holder: "shuffle/1", reason: Stalled},
		"a congested shuffle":            {courses: []course{backfill.known(Paused), backfill.shuffle().known(Congested)}, holder: "shuffle/1", reason: Congested, says: "Every key waits"},
		"a slow shuffle of live traffic": {courses: []course{live, backfill.shuffle()}, holder: "shuffle/1", reason: Lagging},
		"old events": {courses: []course{live, live.but(func(p *Partition, _ int) { p.Watermark -= 7200e6 })},
			holder: "in/1", reason: OldEvents, says: "2h behind the clock"},
		"only bad records": {courses: []course{live, live.but(func(p *Partition, _ int) {
			p.Watermark = Never
			p.Held = 0
		})},
			holder: "in/1", reason: Timeless, says: "SESSIONIZER_TIME"},
		"no leader": {courses: []course{live, quiet.known(Unreachable).but(func(p *Partition, _ int) { p.End = Unknown })},
			holder: "in/1", reason: Unreachable, says: "does not answer"},
		"never committed":  {courses: []course{live, empty.elsewhere().but(func(p *Partition, _ int) { p.Offset = Unknown })}, holder: "in/1", reason: Unclaimed, says: "no replica has started"},
		"offsets not read": {courses: []course{live, piling.elsewhere().known(Unseen)}, reason: Unseen, says: "could not be read"},
		"restoring":        {courses: []course{live, piling.known(Loading)}, holder: "in/1", reason: Loading, says: "being restored"},
		"no schema":        {courses: []course{live, piling.known(NeedsSchema)}, holder: "in/1", reason: NeedsSchema, says: "schema registry"},
		"no Redis":         {courses: []course{live.known(Committing)}, holder: "in/0", reason: Committing, says: "cannot commit"},
		"no Redis for either replica": {courses: []course{piling.elsewhere(), live.known(Committing), live.known(Committing)},
			holder: "in/1", reason: Committing, says: "2 of the 3 partitions"},
		"no broker":    {courses: []course{quiet.known(Unreachable), quiet.known(Unreachable)}, holder: "in/0", reason: Unreachable, says: "2 of the 2 partitions"},
		"a long fetch": {courses: []course{live, piling}, seconds: 10, fetch: 10 * time.Second, reason: Live},
		"running aggregates": {courses: []course{empty, quiet, live.but(func(p *Partition, _ int) { p.Watermark -= 7200e6 }), shuffle},
			eager: true, reason: Live, says: "wait for no watermark"},
		"running aggregates that are paused": {courses: []course{quiet, piling.known(Paused), shuffle},
			eager: true, holder: "in/0", reason: Quiet, says: "Every key waits"},
		"running aggregates at rest":  {courses: []course{quiet.known(Idle)}, eager: true, reason: Idle, says: "wait for no watermark"},
		"running aggregates that lag": {courses: []course{quiet, backfill, shuffle}, eager: true, holder: "in/1", reason: Lagging, says: "Only its own keys"},
	} {
		judge := NewJudge(timing)
		judge.Eager = c.eager
		judge.FetchWait = c.fetch
		if c.forever {
			judge.IdleTimeout = 0
		}
		if c.seconds == 0 {
			c.seconds = 20
		}
		var (
			verdict    Verdict
			partitions []Partition
		)
		for second := range c.seconds + 1 {
			partitions = nil
			for number, course := range c.courses {
				partitions = append(partitions, course(second))
				partitions[number].Number = int32(number)
			}
			verdict = judge.Hear(noon.Add(time.Duration(second)*time.Second), partitions)
		}
		holder := ""
		if i := slices.IndexFunc(partitions, func(p Partition) bool { return p.HoldsTime }); i >= 0 && verdict.HeldBy == &partitions[i] {
			holder = partitions[i].ID().String()
		}
		if holder != c.holder || verdict.Reason != c.reason || !strings.Contains(verdict.Explanation, c.says) {
			t.Errorf("%s: %q, %q: %s", name, holder, verdict.Reason, verdict.Explanation)
		}
	}
}

func TestTheWatermarkIsTheLowestThatCounts(t *testing.T) {
	input := func(number int32, watermark Instant, known Condition) Partition {
		return Partition{Topic: "in", Number: number, Local: true, Watermark: watermark, Known: known}
	}
	for _, c := range []struct {
		partitions []Partition
		want       Instant
	}{
		{[]Partition{input(0, 5, ""), input(1, 3, ""), input(2, 1, Idle), input(3, Never, "")}, 3},
		{[]Partition{input(0, 5, Idle), input(1, 3, Idle)}, 5},
		{[]Partition{input(0, 5, ""), input(1, Never, ""), {Topic: "shuffle", Shuffle: true, Watermark: 9}}, Never},
		{[]Partition{input(0, Never, "")}, Never},
	} {
		if got := NewJudge(timing).Hear(noon, c.partitions).Watermark; got != c.want {
			t.Errorf("%+v: %d, want %d", c.partitions, got, c.want)
		}
	}
}

func TestThePageAndTheDocsKnowEveryCondition(t *testing.T) {
	var source string
	for _, name := range []string{"partition.go", "page/overview.js", "../../../docs/operating.md"} {
		text, err := os.ReadFile(name)
		testbed.Must(t, err)
		if source == "" {
			source = string(text)
			continue
		}
		conditions := regexp.MustCompile(`Condition = "(\w+)"`).FindAllStringSubmatch(source, -1)
		for _, c := range conditions {
			if !strings.Contains(string(text), "\n  "+c[1]+": [") && !strings.Contains(string(text), "`"+c[1]+"`") {
				t.Errorf("%s lacks %s", name, c[1])
			}
		}
		if len(conditions) == 0 {
			t.Error("no condition was found")
		}
	}
}
