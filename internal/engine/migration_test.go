package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// No two of these read the same value, so a row lacks a value exactly if it came before its aggregate was added.
var optionalAggregates = []string{
	"sum(n)",
	"count(n + 1)",
	"count(DISTINCT p)",
	"array_agg(lower(p))",
	"max_by(upper(p), n + 2)",
	"avg(n + 3) FILTER (WHERE n <> 0)",
	"first(n + 4)",
	"approx_distinct(n + 5)",
	"approx_quantile(n + 6, 1)",
	"bool_or(n > 9)",
	"round(var_pop(n + 7), 3)",
}

var allOptional = seeded(0).Perm(len(optionalAggregates))

// queryOf returns a query with some of the optionalAggregates, given by their indexes. Aggregate i is the column ai.
type queryOf func(aggregates []int) string

func oneStage(window string) queryOf {
	return func(aggregates []int) string {
		query := "SELECT count(t) AS events, min(ph) AS ph"
		for _, i := range aggregates {
			query += fmt.Sprintf(", %s AS a%d", optionalAggregates[i], i)
		}
		return query + " FROM e GROUP BY k" + window
	}
}

func twoStages(window string) queryOf {
	return func(aggregates []int) string {
		query := "SELECT sum(events) AS events, min(ph) AS ph"
		for _, i := range aggregates {
			query += fmt.Sprintf(", count(concat(a%d)) AS a%[1]d", i)
		}
		return query + " FROM (" + oneStage(", SESSION('5s')")(aggregates) + ") GROUP BY " + window
	}
}

// history is a query whose aggregates change from phase to phase. Each event has its phase in ph.
type history struct {
	scenario   scenario
	query      queryOf
	aggregates [][]int    // by phase
	lines      [][]string // by phase
}

func newHistory(t *testing.T, random *rand.Rand, s scenario, phases int, query queryOf) history {
	h := history{scenario: s, query: query}
	lines := s.lines(t)
	lines = lines[:min(len(lines), 150)]
	for phase := range phases {
		shuffled := random.Perm(len(optionalAggregates))
		h.aggregates = append(h.aggregates, shuffled[:random.IntN(len(shuffled))])

		var own []string
		for _, line := range lines[len(lines)*phase/phases : len(lines)*(phase+1)/phases] {
			own = append(own, fmt.Sprintf(`{"ph":%d,%s`, phase, strings.TrimPrefix(line, "{")))
		}
		h.lines = append(h.lines, own)
	}
	return h
}

func (h history) settings(aggregates []int) []string {
	return with(h.scenario.timeSettings(), "STATE_TTL=30s", "QUERY="+h.query(aggregates))
}

// presentSince returns the first of the unbroken phases, up to the given phase, that have an aggregate.
func (h history) presentSince(phase, aggregate int) int {
	for phase > 0 && slices.Contains(h.aggregates[phase-1], aggregate) {
		phase--
	}
	return phase
}

// migratedValues counts the values of added aggregates: those that had to be NULL, and those that were whole.
type migratedValues struct{ lacking, whole int }

func (v *migratedValues) checkCoverage(t *testing.T) {
	if v.lacking < 10 || v.whole < 10 {
		t.Errorf("only %d values were lacking, and %d whole", v.lacking, v.whole)
	}
}

// check compares a phase's results with the results of a query that always had every aggregate.
func (h history) check(t *testing.T, phase int, results, always []string, counted *migratedValues) {
	type row = map[string]json.RawMessage
	idOf := func(r row) string { return fmt.Sprintf("%s %s %s", r["_id"], r["_timestamp"], r["events"]) }
	complete := map[string]row{}
	for _, r := range parseResults[row](t, always) {
		complete[idOf(r)] = r
	}

	for _, r := range parseResults[row](t, results) {
		for _, aggregate := range h.aggregates[phase] {
			name := fmt.Sprint("a", aggregate)
			want := string(complete[idOf(r)][name])
			since := h.presentSince(phase, aggregate)
			if hasEarlierEvents := string(r["ph"]) < fmt.Sprint(since); hasEarlierEvents {
				want = "null"
				counted.lacking++
			} else if since > 0 {
				counted.whole++
			}
			if string(r[name]) != want {
				t.Errorf("in phase %d of %v, %s should be %s: %s", phase, h.aggregates, name, want, r)
			}
		}
	}
}

// runPhase returns the results of one phase. The last phase ends with a flush.
func (h history) runPhase(d *driver, phase int) []string {
	d.results = nil
	d.feed(h.lines[phase]...)
	if phase+1 == len(h.lines) {
		return d.flush().results
	}
	return d.publish().results
}

func TestANewAggregateIsNullExactlyWhereItLacksEvents(t *testing.T) {
	for name, query := range map[string]queryOf{
		"sessions":      oneStage(", SESSION('9s')"),
		"rules":         oneStage(", SESSION('9s', max_events => 5, split_on => hidden)"),
		"tumbling":      oneStage(", TUMBLE('20s')"),
		"sliding":       oneStage(", HOP('4s', '35s')"),
		"running":       oneStage(""),
		"then tumbling": twoStages("TUMBLE('15s')"),
		"then rules":    twoStages("SESSION('9s', max_duration => '12s')"),
	} {
		t.Run(name, func(t *testing.T) {
			var counted migratedValues
			forSeeds(t, 6, func(t *testing.T, random *rand.Rand) {
				s := newScenario(random, beyondDelay)
				s.delay %= 20
				s.lateness = random.IntN(2) * random.IntN(20)
				h := newHistory(t, random, s, 4, query)
				changing := newDriver(t, random, h.settings(h.aggregates[0])...)
				always := newDriver(t, nil, h.settings(allOptional)...)

				for phase, aggregates := range h.aggregates {
					got := h.runPhase(changing.restart(h.settings(aggregates)...), phase)
					complete := h.runPhase(always, phase)
					if len(got) != len(complete) {
						t.Errorf("phase %d gave %d results, want %d", phase, len(got), len(complete))
					}
					h.check(t, phase, got, complete, &counted)
				}
			})
			counted.checkCoverage(t)
		})
	}
}

func TestRowsThatTheOldQueryLeftInTheShuffleLackNewAggregates(t *testing.T) {
	var counted migratedValues
	forSeeds(t, 8, func(t *testing.T, random *rand.Rand) {
		window := pick(random, ", SESSION('9s')", ", SESSION('9s', max_duration => '20s')", ", HOP('5s', '10s')")
		h := newHistory(t, random, newScenario(random, withinDelay), 2, oneStage(window))
		half := len(h.lines[0]) / 2
		d := newShuffler(t, random, 1, 2, h.settings(h.aggregates[0])...)
		d.produce(h.lines[0][:half]...).readInput()
		d.produce(h.lines[0][half:]...).runSources()

		before := len(d.results)
		d.restart(h.settings(h.aggregates[1])...).feed(h.lines[1]...).flush()
		always := newDriver(t, nil, h.settings(allOptional)...).feed(slices.Concat(h.lines...)...).flush().results
		if len(d.results) != len(always) {
			t.Errorf("%d results, want %d", len(d.results), len(always))
		}
		h.check(t, 1, d.results[before:], always, &counted)
	})
	counted.checkCoverage(t)
}

func TestRowsWithAnotherKeyOrOtherColumnsAreNotReceived(t *testing.T) {
	query := func(key, column string) string {
		return fmt.Sprintf("QUERY=SELECT %s, row_number() OVER (PARTITION BY %s, SESSION('9s') ORDER BY t) FROM e",
			column, key)
	}
	for missing, other := range map[string]string{"key j": query("j", "p"), "value q": query("k", "q")} {
		d := newShuffler(t, nil, 1, 1, query("k", "p")).produce(line("a", 1)).runSources()
		d.start(newJob(t, other))
		outcome := d.worker.Step(d.set.Task(d.layout.Receivers()[0]), clock, &d.output)
		testbed.Mentions(t, fmt.Sprint(outcome.Corrupt), missing, "another query")
	}
}

func TestWhichChangesKeepTheState(t *testing.T) {
	const (
		sessions = "SELECT k, count(*) AS n, sum(x) AS total FROM e WHERE ok GROUP BY k, SESSION('1m') HAVING n > 1"
		hourly   = "SELECT avg(n) FROM (" + sessions + ") GROUP BY TUMBLE('1h')"
		top      = "SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1m') HAVING n > 1 " +
			"QUALIFY rank() OVER (PARTITION BY window ORDER BY n) < 3"

		kept     = "kept"
		migrated = "migrated"
		refused  = "refused"
	)
	for _, c := range []struct{ query, old, replacement, want string }{
		{sessions, "WHERE ok", "WHERE x > 1 AND NOT bot", kept},
		{sessions, "HAVING n > 1", "HAVING total > n", kept},
		{sessions, "k, count(*) AS n, sum(x) AS total", "SUM( x ) / count(*), lower(k), count(*) AS n, window_start", kept},
		{top, "HAVING n > 1", "", kept},
		{hourly, "WHERE ok", "", kept},
		{sessions, "sum(x)", "max(y)", migrated},
		{top, "HAVING n > 1", "HAVING sum(x) > 1", migrated},
		{hourly, "avg(n)", "avg(n), max(total)", migrated},
		{top, "AS n", "AS n, sum(x)", refused},
		{sessions, "BY k", "BY k, j", refused},
		{sessions, "'1m'", "'2m'", migrated},
		{sessions, "'1m'", "'1m', max_events => 9", migrated},
		{hourly, "'1h'", "'2h'", refused},
	} {
		d := newDriver(t, nil, "QUERY="+c.query).feed(`{"k":1,"t":1,"ok":true}`)
		job := newJob(t, "QUERY="+strings.Replace(c.query, c.old, c.replacement, 1), "WATERMARK_DELAY=1h")
		got := refused
		if difference := job.Plan.Compare(d.identity); difference.Text == "" {
			got = kept
		} else if difference.Migratable {
			got = migrated
		}

		state := engine.NewState(job)
		err := state.Restore([]plan.Identity{d.identity}, slices.Values([][]byte{d.state().AppendChanges(nil)}))
		restored := err == nil && state.Size().Open == 1
		if got != c.want || restored == (got == refused) || (got == refused && err == nil) {
			t.Errorf("with %q for %q the state is %s, want %s; the restore gave %v", c.replacement, c.old, got, c.want, err)
		}
	}
}

func TestACountThatIsRemovedAndAddedAgainIsNewUnderANewGapToo(t *testing.T) {
	query := func(columns, gap string) string {
		return fmt.Sprintf("QUERY=SELECT %s FROM e GROUP BY k, SESSION('%s')", columns, gap)
	}
	d := newDriver(t, nil, query("count(*) AS n", "1m")).feed(line("a", 1), line("a", 2))
	d.restart(query("k", "1m")).restart(query("count(*) AS n", "2m")).flush()
	testbed.Mentions(t, d.summary(), `{"n":null`)
}
