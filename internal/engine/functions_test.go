package engine_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// fakeFunction is a user's function f, which returns its argument, and fails if that is 13.
type fakeFunction struct {
	failureDelay time.Duration

	calls     int // each with many rows
	arguments []string
}

func (f *fakeFunction) call(args []*column.Column, from, to int, out *column.Column) error {
	f.calls++
	for row := from; row < to; row++ {
		argument := args[0].At(row).Clone()
		f.arguments = append(f.arguments, argument.String())
		if argument.String() == "13" {
			time.Sleep(f.failureDelay)
			return errors.New("unlucky")
		}
		out.Append(argument)
	}
	return nil
}

// newDriver returns a driver of a query that may call the function.
func (f *fakeFunction) newDriver(t *testing.T, random *rand.Rand, sql string, settings ...string) *driver {
	t.Helper()
	query, err := plan.Compile(plan.Request{
		Query:     parse.Text{SQL: sql},
		Time:      parse.Text{SQL: "t"},
		Functions: []*expr.External{{Name: "f", Min: 1, Max: 1, Call: f.call, Now: time.Now}},
	})
	testbed.Must(t, err)
	job := newJob(t, with(settings, "WATERMARK_DELAY=0s")...)
	job.Plan = query
	return startDriver(t, random, job, task.Layout{Inputs: []record.Partition{clicks}})
}

func TestAFailingFunctionMakesOneRecordBad(t *testing.T) {
	lines := []string{`{"t":1,"n":1,"a":[1]}`, `{"t":13,"n":13,"a":13}`, `{`, `{"t":2,"n":2,"a":[2]}`}
	const (
		failsInEvent = " 1:function_failed 2:invalid_json"
		failsLater   = " 2:invalid_json 3:late -1:function_failed"
	)
	for _, c := range []struct{ sql, want string }{
		{"SELECT f(n) AS n FROM e", `{"n":1} {"n":2}` + failsInEvent},
		{"SELECT n FROM e WHERE f(n) > 1", `{"n":2}` + failsInEvent},
		{"SELECT n FROM e, UNNEST(f(a)) AS x", `{"n":1} {"n":2}` + failsInEvent},
		{"SELECT f(n) AS k FROM e GROUP BY k, SESSION('1s')", `{"k":1} {"k":2}` + failsInEvent},
		{"SELECT count(*) FROM e GROUP BY SESSION(f(t), '2s')", `{"count":2}` + failsInEvent},
		{"SELECT sum(f(f(n)) + 1) AS n FROM e GROUP BY TUMBLE('10s')", `{"n":5}` + failsInEvent},
		{"SELECT lag(f(n)) OVER (ORDER BY _time) AS n FROM e", `{"n":null} {"n":1}` + failsInEvent},
		{"SELECT f(max(n)) AS n FROM e GROUP BY TUMBLE('10s')", `{"n":1}` + failsLater},
		{"SELECT 1 FROM e GROUP BY TUMBLE('1h') HAVING f(max(n)) <> 0", `2:invalid_json -1:function_failed`},
		{
			"SELECT sum(f(n)) AS n FROM (SELECT max(n) AS n FROM e GROUP BY TUMBLE('1s')) GROUP BY TUMBLE('1h')",
			`{"n":1}` + failsLater,
		},
	} {
		for _, random := range []*rand.Rand{nil, seeded(1)} {
			d := new(fakeFunction).newDriver(t, random, c.sql).feed(lines...).flush()
			if got := d.summary(); got != c.want {
				t.Errorf("%s gave\n%s, want\n%s", c.sql, got, c.want)
			}
		}
	}
}

func TestAFunctionGetsOnlyTheRowsThatNeedItAndEachOnce(t *testing.T) {
	// Only WHERE sees the event with no time, since the event needs none if WHERE removes it.
	lines := []string{`{"t":1,"n":1}`, `{"t":1,"n":2,"m":5}`, `{"n":9}`, `{"t":1,"n":3}`, `{"t":1}`}
	for sql, want := range map[string]string{
		"SELECT f(n), f(n) + 1, f(n).x FROM e WHERE f(n) > 0":                           "1,2,9,3,",
		"SELECT sum(f(n)) FILTER (WHERE n <> 2) FROM e":                                 "1,3",
		"SELECT if(row_number() OVER (ORDER BY _time) = 2, f(n), 0) FROM e":             "2",
		"SELECT f(n) FROM e WHERE n > 1":                                                "2,3",
		"SELECT 1 FROM e WHERE n <> 2 AND f(n) > 0":                                     "1,9,3,",
		"SELECT 1 FROM e WHERE n < 3 OR f(n) > 0":                                       "9,3,",
		"SELECT coalesce(m, f(n), f(7)) FROM e":                                         "1,3,,7",
		"SELECT CASE WHEN n = 1 THEN 0 WHEN f(n) = 2 THEN f(m) ELSE f(-n) END FROM e":   "2,3,,5,-3,",
		"SELECT if(n = 3, f(n), 0), if(FALSE, f(13), 0), if(n < 3, f(n) + 1, 0) FROM e": "1,2,3",
	} {
		f := new(fakeFunction)
		f.newDriver(t, nil, sql).feed(lines...).flush()
		if strings.Join(f.arguments, ",") != want {
			t.Errorf("%s called f with %q, want %s", sql, f.arguments, want)
		}
	}

	d := new(fakeFunction).newDriver(t, nil, "SELECT if(n = 3, f(n), 0) AS a, f(n) AS b FROM e").feed(lines...)
	testbed.Mentions(t, d.summary(), `{"a":0,"b":1} {"a":0,"b":2} {"a":3,"b":3} {"a":0,"b":null}`)
}

func TestAFunctionIsCalledOnceForEachBatch(t *testing.T) {
	f := new(fakeFunction)
	lines := slices.Repeat([]string{`{"t":1,"n":1}`}, engine.BatchRecords)
	f.newDriver(t, nil, "SELECT sum(f(n)) FROM e GROUP BY TUMBLE('1h')").feed(lines...).feed(lines...)
	if f.calls != 2 {
		t.Errorf("two batches took %d calls", f.calls)
	}
}

func TestASlowFunctionCutsItsBatchShort(t *testing.T) {
	t.Parallel()
	f := &fakeFunction{failureDelay: 600 * time.Millisecond}
	d := f.newDriver(t, nil, "SELECT f(n) AS n FROM e").produce(`{"t":1,"n":13}`, `{"t":1,"n":1}`, `{"t":1,"n":2}`)
	if next := d.step(clicks).Record; next == nil || next.Offset != 1 {
		t.Errorf("the first batch stopped before %+v", next)
	}
	testbed.Mentions(t, d.settle().summary(), `{"n":1} {"n":2} 0:function_failed`)
}

func TestAPaneThatFailsTakesTheEarlierOnesBack(t *testing.T) {
	const sql = "SELECT f(sum(n)) AS n FROM e GROUP BY TUMBLE('10s')"
	d := new(fakeFunction).newDriver(t, nil, sql, "ALLOWED_LATENESS=1m")
	d.feed(`{"t":1,"n":12}`, `{"t":10}`, `{"t":2,"n":1}`)
	testbed.Mentions(t, d.summary(), `{"n":12,"_pane":{"index":0,"timing":"on_time","replaces":[]}} `+
		`{"_pane":{"index":1,"timing":"late","replaces":[ID]}} -1:function_failed`)
}
