package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// No two of these read the same value, so a row lacks one exactly if it came before that was added.
var optionalAggregates = []string{
	"sum(n)", "count(n + 1)", "count(DISTINCT p)", "array_agg(lower(p))", "max_by(upper(p), n + 2)", "avg(n + 3) FILTER (WHERE n <> 0)",
	"first(n + 4)", "approx_distinct(n + 5)", "approx_quantile(n + 6, 1)", "bool_or(n > 9)", "round(var_pop(n + 7), 3)",
}

// history is a query whose aggregates change from phase to phase. Each event has its phase in ph.
type history struct {
	scenario
	query  func(columns []int) string
	phases [][]int // the optional aggregates of each
	lines  [][]string
}

func newHistory(t *testing.T, random *rand.Rand, s scenario, phases int, query func([]int) string) history {
	h := history{scenario: s, query: query}
	lines := s.lines(t)
	lines = lines[:min(len(lines), 150)]
	for phase := range phases {
		h.phases = append(h.phases, random.Perm(len(optionalAggregates))[:random.IntN(len(optionalAggregates))])
		var own []string
		for _, line := range lines[len(lines)*phase/phases : len(lines)*(phase+1)/phases] {
			own = append(own, fmt.Sprintf(`{"ph":%d,%s`, phase, line[1:]))
		}
		h.lines = append(h.lines, own)
	}
	return h
}

func (h history) settings(columns []int) []string {
	return append(h.scenario.settings(""), "STATE_TTL=30s", "QUERY="+h.query(columns))
}

func oneStage(window string) func([]int) string {
	return func(columns []int) string {
		query := "SELECT count(t) AS events, min(ph) AS ph"
		for _, i := range columns {
			query += fmt.Sprintf(", %s AS a%d", optionalAggregates[i], i)
		}
		return query + " FROM e GROUP BY k" + window
	}
}

func twoStages(window string) func([]int) string {
	return func(columns []int) string {
		query := "SELECT sum(events) AS events, min(ph) AS ph"
		for _, i := range columns {
			query += fmt.Sprintf(", count(concat(a%d)) AS a%[1]d", i)
		}
		return query + " FROM (" + oneStage(", SESSION('5s')")(columns) + ") GROUP BY " + window
	}
}

// check compares a phase's results with those of a query that always had every aggregate.
// It returns how many values had to be NULL, and how many that were added were whole.
func (h history) check(t *testing.T, phase int, results, always []string) (lacking, whole int) {
	read := func(result string) (id string, row map[string]json.RawMessage) {
		testbed.Must(t, json.Unmarshal([]byte(result), &row))
		return fmt.Sprintf("%s %s %s", row["_id"], row["_timestamp"], row["events"]), row
	}
	wanted := map[string]map[string]json.RawMessage{}
	for _, result := range always {
		id, row := read(result)
		wanted[id] = row
	}
	for _, result := range results {
		id, row := read(result)
		for _, i := range h.phases[phase] {
			since := phase
			name := fmt.Sprint("a", i)
			for since > 0 && slices.Contains(h.phases[since-1], i) {
				since--
			}
			want := string(wanted[id][name])
			if string(row["ph"]) < fmt.Sprint(since) {
				want = "null"
				lacking = lacking + 1
			} else if since > 0 {
				whole++
			}
			if string(row[name]) != want {
				t.Errorf("in phase %d of %v, %s should be %s: %s", phase, h.phases, name, want, result)
			}
		}
	}
	return lacking, whole
}

var allOptional = rand.New(rand.NewPCG(0, 0)).Perm(len(optionalAggregates))

func TestANewAggregateIsNullExactlyWhereItLacksEvents(t *testing.T) {
	for name, query := range map[string]func([]int) string{
		"sessions": oneStage(", SESSION('9s')"), "rules": oneStage(", SESSION('9s', max_events => 5, split_on => hidden)"),
		"tumbling": oneStage(", TUMBLE('20s')"), "sliding": oneStage(", HOP('4s', '35s')"), "running": oneStage(""),
		"then tumbling": twoStages("TUMBLE('15s')"), "then rules": twoStages("SESSION('9s', max_duration => '12s')"),
	} {
		t.Run(name, func(t *testing.T) {
			var lacking, whole int
			forSeeds(t, 6, func(t *testing.T, random *rand.Rand) {
				s := newScenario(random, false)
				s.delay, s.lateness = s.delay%20, random.IntN(2)*random.IntN(20)
				h := newHistory(t, random, s, 4, query)
				d := newDriver(t, random, h.settings(h.phases[0])...)
				always := newDriver(t, nil, h.settings(allOptional)...)
				for phase, lines := range h.lines {
					d.restart(h.settings(h.phases[phase])...)
					for _, each := range []*driver{d, always} {
						each.results = nil
						if phase+1 < len(h.lines) {
							each.feed(lines...).publish()
						} else {
							each.feed(lines...).flush()
						}
					}
					if len(d.results) != len(always.results) {
						t.Errorf("phase %d gave %d results, want %d", phase, len(d.results), len(always.results))
					}
					a, b := h.check(t, phase, d.results, always.results)
					lacking = lacking + a
					whole = whole + b
				}
			})
			if lacking < 10 || whole < 10 {
				t.Errorf("only %d values were lacking, and %d whole", lacking, whole)
			}
		})
	}
}

// restart goes on with other settings, from what is in the topic.
func (x *shuffler) restart(settings ...string) {
	for source := range x.senders {
		x.commit(source)
	}
	x.job = newJob(x.t, settings...)
	x.shape = x.job.Shape(0, len(x.senders), x.shape.Partitions, 1<<20)
	x.worker, x.packer = engine.NewWorker(x.job), exchange.NewPacker(x.shape)
	for i, sender := range x.senders {
		x.senders[i] = exchange.NewSender(x.shape, i)
		testbed.Must(x.t, x.senders[i].Restore(sender.AppendChanges(nil)))
	}
	for _, d := range x.receivers {
		d.restart(settings...)
	}
}

func TestRowsThatTheOldQueryLeftInTheShuffleLackNewAggregates(t *testing.T) {
	var lacking, whole int
	forSeeds(t, 8, func(t *testing.T, random *rand.Rand) {
		window := []string{", SESSION('9s')", ", SESSION('9s', max_duration => '20s')", ", HOP('5s', '10s')"}[random.IntN(3)]
		h := newHistory(t, random, newScenario(random, true), 2, oneStage(window))
		x := newShuffler(t, random, 1, 2, h.settings(h.phases[0])...)
		half := len(h.lines[0]) / 2
		x.deal(h.lines[0][:half]).readInput().deal(h.lines[0][half:])
		for len(x.unread[0]) > 0 {
			x.send(0)
		}
		x.restart(h.settings(h.phases[1])...)
		before := len(x.results)
		x.deal(h.lines[1]).run()
		always := newDriver(t, nil, h.settings(allOptional)...).feed(slices.Concat(h.lines...)...).flush().results
		if len(x.results) != len(always) {
			t.Errorf("%d results, want %d", len(x.results), len(always))
		}
		a, b := h.check(t, 1, x.results[before:], always)
		lacking = lacking + a
		whole = whole + b
	})
	if lacking < 10 || whole < 10 {
		t.Errorf("only %d values were lacking, and %d whole", lacking, whole)
	}
}

func TestRowsWithAnotherKeyOrRuleAreNotReceived(t *testing.T) {
	const query = "QUERY=SELECT count(*) FROM e GROUP BY %s, SESSION('9s', split_on => %s)"
	for lacks, other := range map[string]string{"key j": fmt.Sprintf(query, "j", "p"), "value q": fmt.Sprintf(query, "k", "q")} {
		x := newShuffler(t, rand.New(rand.NewPCG(1, 0)), 1, 1, fmt.Sprintf(query, "k", "p")).deal([]string{line("a", 1)})
		for len(x.unread[0]) > 0 {
			x.send(0)
		}
		x.commit(0)
		job := newJob(t, other)
		state := engine.NewPartState(job, engine.Part{To: 1, In: new(job.Shape(0, 1, 1, 1<<20))}, 0)
		_, err := engine.NewWorker(job).Receive(state, x.sources, x.topic[0], clock, x)
		testbed.Mentions(t, fmt.Sprint(err), lacks, "another query")
	}
}

func TestWhichChangesKeepTheState(t *testing.T) {
	const (
		sessions = "SELECT k, count(*) AS n, sum(x) AS total FROM e WHERE ok GROUP BY k, SESSION('1m') HAVING n > 1"
		top      = "SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1m') HAVING n > 1 QUALIFY rank() OVER (PARTITION BY window ORDER BY n) < 3"
		hourly   = "SELECT avg(n) FROM (" + sessions + ") GROUP BY TUMBLE('1h')"
	)
	const same, carried, refused = "the same", "carried", "refused"
	for _, c := range []struct{ query, old, replacement, want string }{
		{sessions, "WHERE ok", "WHERE x > 1 AND NOT bot", same},
		{sessions, "HAVING n > 1", "HAVING total > n", same},
		{sessions, "k, count(*) AS n, sum(x) AS total", "SUM( x ) / count(*) AS mean, lower(k), count(*) AS n, window_start", same},
		{top, "HAVING n > 1", "", same},
		{hourly, "WHERE ok", "", same},
		{sessions, "sum(x)", "max(y)", carried},
		{top, "HAVING n > 1", "HAVING sum(x) > 1", carried},
		{hourly, "avg(n)", "avg(n), max(total)", carried},
		{top, "AS n", "AS n, sum(x)", refused},
		{sessions, "BY k", "BY k, j", refused},
		{sessions, "'1m'", "'2m'", refused},
		{sessions, "'1m'", "'1m', max_events => 9", refused},
		{hourly, "'1h'", "'2h'", refused},
	} {
		d := newDriver(t, nil, "QUERY="+c.query).feed(`{"k":1,"t":1,"ok":true}`)
		job := newJob(t, "QUERY="+strings.Replace(c.query, c.old, c.replacement, 1), "WATERMARK_DELAY=1h")
		stored := d.job.Plan.Identity()
		state := engine.NewState(job)
		got := refused
		if difference := job.Plan.Compare(stored); difference.Text == "" {
			got = same
		} else if difference.OnlyAggregates {
			got = carried
		}
		err := state.Restore([][]byte{d.state.AppendChanges(nil)}, []plan.Identity{stored})
		if got != c.want || (err != nil) != (got == refused) || err == nil && state.Size().Open != 1 {
			t.Errorf("with %q for %q the state is %s, want %s; the restore gave %v", c.replacement, c.old, got, c.want, err)
		}
	}
}
