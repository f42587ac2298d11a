package status

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	timing = Timing{
		WatermarkDelay: 5 * time.Second,
		IdleTimeout:    30 * time.Second,
		CommitInterval: 500 * time.Millisecond,
	}
)

// history gives a partition at each second from noon.
type history func(second int) Partition

func at(second int) Instant { return At(noon.Add(time.Duration(second) * time.Second)) }

func (h history) but(change func(p *Partition, second int)) history {
	return func(second int) Partition {
		p := h(second)
		change(&p, second)
		return p
	}
}

func (h history) known(condition Condition) history {
	return h.but(func(p *Partition, _ int) { p.Known = condition })
}

func (h history) remote() history {
	return h.but(func(p *Partition, _ int) { p.Local = false })
}

func (h history) shuffle() history {
	return h.but(func(p *Partition, _ int) {
		p.Topic = "shuffle"
		p.Shuffle = true
	})
}

var (
	quiet = history(func(int) Partition {
		return Partition{
			Topic:     "in",
			Local:     true,
			Offset:    1000,
			End:       1000,
			Watermark: at(-5),
			Held:      7,
		}
	})
	// live is never quite at its end, as under real traffic.
	live = quiet.but(func(p *Partition, second int) {
		p.Offset = Count(1000 + 100*second)
		p.End = p.Offset + 20
		p.Watermark = at(second - 5)
	})
	timeless = live.but(func(p *Partition, _ int) {
		p.Watermark = Never
		p.Held = 0
	})
	empty = timeless.but(func(p *Partition, _ int) {
		p.Offset = 0
		p.End = 0
	})
	backfill = live.but(func(p *Partition, _ int) {
		p.End += 1e6
		p.Watermark -= 3600e6
	})

	shuffle        = live.shuffle()
	twoHoursOld    = live.but(func(p *Partition, _ int) { p.Watermark -= 7200e6 })
	piling         = quiet.but(func(p *Partition, second int) { p.End += Count(second) })
	quietAndUnused = quiet.but(func(p *Partition, _ int) { p.Held = 0 })
	leaderless     = quiet.known(Unreachable).but(func(p *Partition, _ int) { p.End = Unknown })
	uncommitted    = empty.remote().but(func(p *Partition, _ int) { p.Offset = Unknown })
	trailing       = quiet.known(Idle).remote().but(func(p *Partition, _ int) { p.MayTrail = true })
	following      = quiet.known(Idle).remote().but(func(p *Partition, second int) { p.Watermark = at(second - 6) })

	// resuming pauses for 6 s, and then gets events that wait for their neighbours.
	resuming = quiet.but(func(p *Partition, second int) {
		p.Offset += Count(max(0, second-5))
		p.End = p.Offset
		p.Unconfirmed = second > 5
	})
	// waking is idle until it has read an event after 40 s, of which its end does not tell yet.
	waking = quiet.but(func(p *Partition, second int) {
		if second < 40 {
			p.Known = Idle
			return
		}
		p.Offset++
		p.Unconfirmed = true
	})
)

// scenario is a group that is observed once a second, and the diagnosis that it must end with.
type scenario struct {
	partitions []history
	seconds    int // 20 if unset
	neverIdle  bool
	eager      bool
	fetchWait  time.Duration

	holder string
	reason Condition
	says   string // a part of the explanation
}

var scenarios = map[string]scenario{
	"live traffic": {
		partitions: []history{live, live.remote(), shuffle},
		reason:     Live,
		says:       "follows its events by 5s",
	},
	"live traffic in disorder": {
		partitions: []history{live, live.but(func(p *Partition, second int) {
			p.Delay = 2 * time.Minute
			p.Watermark = at(second - 120)
		})},
		reason: Live,
		says:   "follows its events by 2m",
	},
	"an outage after long traffic": {
		partitions: []history{quiet.remote().but(func(p *Partition, _ int) { p.IdleTimeout = time.Hour }), shuffle},
		seconds:    60,
		holder:     "in/0",
		reason:     Quiet,
		says:       "may be an outage upstream, so it becomes idle only in about 59m",
	},
	"a jump in time": {
		partitions: []history{twoHoursOld.but(func(p *Partition, _ int) { p.Unconfirmed = true })},
		holder:     "in/0",
		reason:     Confirming,
		says:       "once others confirm them",
	},
	"events that resume after a pause": {
		partitions: []history{live, resuming, shuffle},
		seconds:    22,
		reason:     Live,
	},
	"events that resume, and stay unconfirmed": {
		partitions: []history{live, resuming, shuffle},
		seconds:    23,
		holder:     "in/1",
		reason:     Confirming,
	},
	"an event that ends idleness": {
		partitions: []history{live, waking, shuffle},
		seconds:    40,
		reason:     Live,
	},
	"a start with a backlog and an old watermark": {
		partitions: []history{backfill, quiet.but(func(p *Partition, _ int) { p.Watermark = at(-70) }), shuffle},
		seconds:    6,
		reason:     Unseen,
		says:       "has just started",
	},
	"a short pause": {
		partitions: []history{live, quiet},
		seconds:    4,
		reason:     Live,
	},
	"quiet": {
		partitions: []history{live, quiet},
		holder:     "in/1",
		reason:     Quiet,
		says:       "come for 20s. It becomes idle in about 10s, by SESSIONIZER_IDLE_TIMEOUT. Only its own keys",
	},
	"quiet, before a shuffle": {
		partitions: []history{live, quiet.remote(), shuffle},
		holder:     "in/1",
		reason:     Quiet,
		says:       "Every key waits",
	},
	"quiet for ever": {
		partitions: []history{quiet.remote(), live, shuffle},
		seconds:    99,
		neverIdle:  true,
		holder:     "in/0",
		reason:     Quiet,
		says:       "IDLE_TIMEOUT is 0",
	},
	"quiet, with nothing open": {
		partitions: []history{quietAndUnused},
		says:       "No window is waiting",
	},
	"idle": {
		partitions: []history{quiet.known(Idle), quiet.remote()},
		seconds:    40,
		reason:     Idle,
		says:       "The clock moves time on",
	},
	"idle beside traffic": {
		partitions: []history{quiet.known(Idle), live},
		reason:     Live,
	},
	"empty, by itself": {
		partitions: []history{empty, live},
		reason:     Live,
	},
	"empty, before a shuffle": {
		partitions: []history{quiet, empty, shuffle},
		holder:     "in/1",
		reason:     Empty,
		says:       "has had no event",
	},
	"the slowest of a backfill": {
		partitions: []history{live.known(Paused), backfill, backfill.shuffle()},
		holder:     "in/1",
		reason:     Lagging,
		says:       "1,000,020 offsets behind",
	},
	"another's pause": {
		partitions: []history{piling.remote(), backfill, shuffle},
		holder:     "in/1",
		reason:     Lagging,
	},
	"an open transaction": {
		partitions: []history{live, piling},
		holder:     "in/1",
		reason:     Blocked,
		says:       "20 offsets left, of which none could be read for 20s",
	},
	"a dead replica": {
		partitions: []history{live, piling.remote(), shuffle},
		holder:     "in/1",
		reason:     Stalled,
		says:       "has not moved for 20s",
	},
	"a dead replica, at its end": {
		partitions: []history{live, quiet.remote(), shuffle},
		seconds:    40,
		holder:     "in/1",
		reason:     Stalled,
	},
	"a dead replica that was idle": {
		partitions: []history{live, quiet.known(Idle).remote(), shuffle},
		holder:     "in/1",
		reason:     Stalled,
	},
	"idle replicas that defer their commits": {
		partitions: []history{quiet.known(Idle), quiet.known(Idle).remote(), quiet.shuffle()},
		seconds:    55,
		reason:     Idle,
	},
	"an idle replica that defers its commit beside live traffic": {
		partitions: []history{live, trailing, shuffle},
		seconds:    55,
		reason:     Live,
	},
	"an idle replica that trails for longer than it may": {
		partitions: []history{live, trailing, shuffle},
		seconds:    75,
		holder:     "in/1",
		reason:     Stalled,
	},
	"an idle replica that follows": {
		partitions: []history{live, following, shuffle},
		reason:     Live,
	},
	"a dead reader of the shuffle": {
		partitions: []history{live, piling.remote().shuffle()},
		holder:     "shuffle/1",
		reason:     Stalled,
	},
	"a congested shuffle": {
		partitions: []history{backfill.known(Paused), backfill.shuffle().known(Congested)},
		holder:     "shuffle/1",
		reason:     Congested,
		says:       "Every key waits",
	},
	"a slow shuffle of live traffic": {
		partitions: []history{live, backfill.shuffle()},
		holder:     "shuffle/1",
		reason:     Lagging,
	},
	"old events": {
		partitions: []history{live, twoHoursOld},
		holder:     "in/1",
		reason:     OldEvents,
		says:       "2h behind the clock",
	},
	"only bad records": {
		partitions: []history{live, timeless},
		holder:     "in/1",
		reason:     NoEventTime,
		says:       "has accepted none",
	},
	"no leader": {
		partitions: []history{live, leaderless},
		holder:     "in/1",
		reason:     Unreachable,
		says:       "does not answer",
	},
	"never committed": {
		partitions: []history{live, uncommitted},
		holder:     "in/1",
		reason:     Unclaimed,
		says:       "no replica has started",
	},
	"offsets not read": {
		partitions: []history{live, piling.remote().known(Unseen)},
		reason:     Unseen,
		says:       "could not be read",
	},
	"restoring": {
		partitions: []history{live, piling.known(Loading)},
		holder:     "in/1",
		reason:     Loading,
		says:       "being restored",
	},
	"no schema": {
		partitions: []history{live, piling.known(NeedsSchema)},
		holder:     "in/1",
		reason:     NeedsSchema,
		says:       "schema registry",
	},
	"a quota": {
		partitions: []history{live, piling.but(func(p *Partition, _ int) { p.Throttled = true })},
		holder:     "in/1",
		reason:     Throttled,
		says:       "Kafka is throttling",
	},
	"no Redis": {
		partitions: []history{live.known(CommitStuck)},
		holder:     "in/0",
		reason:     CommitStuck,
		says:       "cannot commit",
	},
	"no Redis for either replica": {
		partitions: []history{piling.remote(), live.known(CommitStuck), live.known(CommitStuck)},
		holder:     "in/1",
		reason:     CommitStuck,
		says:       "2 of the 3 partitions",
	},
	"no broker": {
		partitions: []history{quiet.known(Unreachable), quiet.known(Unreachable)},
		holder:     "in/0",
		reason:     Unreachable,
		says:       "2 of the 2 partitions",
	},
	"a long fetch": {
		partitions: []history{live, piling},
		seconds:    10,
		fetchWait:  10 * time.Second,
		reason:     Live,
	},
	"running aggregates": {
		partitions: []history{empty, quiet, twoHoursOld, shuffle},
		eager:      true,
		reason:     Live,
		says:       "wait for no watermark",
	},
	"running aggregates that are paused": {
		partitions: []history{quiet, piling.known(Paused), shuffle},
		eager:      true,
		holder:     "in/0",
		reason:     Quiet,
		says:       "Every key waits",
	},
	"running aggregates at rest": {
		partitions: []history{quiet.known(Idle)},
		eager:      true,
		reason:     Idle,
		says:       "wait for no watermark",
	},
	"running aggregates that lag": {
		partitions: []history{quiet, backfill, shuffle},
		eager:      true,
		holder:     "in/1",
		reason:     Lagging,
		says:       "Only its own keys",
	},
}

// run returns the last diagnosis, and the partitions as they were then.
func (s scenario) run() (diagnosis Diagnosis, partitions []Partition) {
	settings := timing
	settings.Eager = s.eager
	settings.FetchWait = s.fetchWait
	if s.neverIdle {
		settings.IdleTimeout = 0
	}

	diagnoser := NewDiagnoser(settings)
	for second := range cmp.Or(s.seconds, 20) + 1 {
		partitions = nil
		for number, partitionAt := range s.partitions {
			p := partitionAt(second)
			p.Number = int32(number)
			partitions = append(partitions, p)
		}
		diagnosis = diagnoser.Diagnose(noon.Add(time.Duration(second)*time.Second), partitions)
	}
	return diagnosis, partitions
}

func TestWhichPartitionHoldsTimeBackAndWhy(t *testing.T) {
	for name, s := range scenarios {
		diagnosis, partitions := s.run()

		holder := ""
		marked := slices.IndexFunc(partitions, func(p Partition) bool { return p.HoldsTime })
		if marked >= 0 && diagnosis.HeldBy == &partitions[marked] {
			holder = partitions[marked].ID().String()
		}
		if holder != s.holder || diagnosis.Reason != s.reason || !strings.Contains(diagnosis.Explanation, s.says) {
			t.Errorf("%s: %q, %q: %s", name, holder, diagnosis.Reason, diagnosis.Explanation)
		}
	}
}

func TestTheWatermarkIsTheLowestThatCounts(t *testing.T) {
	input := func(number int32, watermark Instant, known Condition) Partition {
		return Partition{
			Topic:     "in",
			Number:    number,
			Local:     true,
			Watermark: watermark,
			Known:     known,
		}
	}
	ofShuffle := Partition{
		Topic:     "shuffle",
		Shuffle:   true,
		Watermark: 9,
	}
	check := func(want Instant, partitions ...Partition) {
		t.Helper()
		if got := NewDiagnoser(timing).Diagnose(noon, partitions).Watermark; got != want {
			t.Errorf("%+v: got %d, want %d", partitions, got, want)
		}
	}

	check(3, input(0, 5, ""), input(1, 3, ""), input(2, 1, Idle), input(3, Never, ""))
	check(5, input(0, 5, Idle), input(1, 3, Idle))
	check(Never, input(0, 5, ""), input(1, Never, ""), ofShuffle)
	check(Never, input(0, Never, ""))
}

func TestThePageAndTheDocsKnowEveryCondition(t *testing.T) {
	source := testbed.Content(t, "partition.go")
	script := testbed.Content(t, "page/conditions.js")
	docs := testbed.Content(t, "../../../docs/operating.md")

	matches := regexp.MustCompile(`Condition = "(\w+)"`).FindAllStringSubmatch(source, -1)
	if len(matches) == 0 {
		t.Fatal("no condition was found")
	}
	for _, match := range matches {
		condition := match[1]
		if !strings.Contains(script, "\n  "+condition+": { label: ") {
			t.Errorf("page/conditions.js lacks %s", condition)
		}
		if !strings.Contains(docs, "`"+condition+"`") {
			t.Errorf("docs/operating.md lacks %s", condition)
		}
	}
}
