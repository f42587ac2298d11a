package engine_test

import (
	"errors"
	"fmt"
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
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// probe is a user's function f, which returns its argument unless that is 13.
type probe struct {
	crossings int
	got       []string
	delay     time.Duration // of each failure
}

func (p *probe) call(args []*column.Column, from, to int, out *column.Column) error {
	p.crossings++
	for row := from; row < to; row++ {
		v := args[0].At(row).Clone()
		p.got = append(p.got, v.String())
		if v.String() == "13" {
			time.Sleep(p.delay)
			return errors.New("unlucky")
		}
		out.Append(v)
	}
	return nil
}

func (p *probe) driver(t *testing.T, random *rand.Rand, sql string, settings ...string) *driver {
	t.Helper()
	d := newDriver(t, random, append(settings, "WATERMARK_DELAY=0s")...)
	var err error
	d.job.Plan, err = plan.Compile(plan.Source{
		Query: parse.Text{SQL: sql}, Time: parse.Text{SQL: "t"}, Functions: []*expr.External{{Name: "f", Min: 1, Max: 1, Call: p.call}},
	})
	testbed.Must(t, err)
	d.state, d.worker = d.newState(), engine.NewWorker(d.job)
	return d
}

func (d *driver) bare() string {
	return anID.ReplaceAllString(stamp.ReplaceAllString(strings.Join(slices.Concat(d.results, d.rejected), " "), ""), "ID")
}

func TestAFailingFunctionMakesOneRecordBad(t *testing.T) {
	lines := []string{`{"t":1,"n":1,"a":[1]}`, `{"t":13,"n":13,"a":13}`, `{`, `{"t":2,"n":2,"a":[2]}`}
	const rejected = " 1:function_failed 2:invalid_json"
	for sql, want := range map[string]string{
		"SELECT f(n) AS n FROM e":                                                                            `{"n":1} {"n":2}` + rejected,
		"SELECT n FROM e WHERE f(n) > 1":                                                                     `{"n":2}` + rejected,
		"SELECT n FROM e, UNNEST(f(a)) AS x":                                                                 `{"n":1} {"n":2}` + rejected,
		"SELECT f(n) AS k FROM e GROUP BY k, SESSION('1s')":                                                  `{"k":1} {"k":2}` + rejected,
		"SELECT count(*) FROM e GROUP BY SESSION(f(t), '2s')":                                                `{"count":2}` + rejected,
		"SELECT sum(f(f(n)) + 1) AS n FROM e GROUP BY TUMBLE('10s')":                                         `{"n":5}` + rejected,
		"SELECT lag(f(n)) OVER (ORDER BY _time) AS n FROM e":                                                 `{"n":null} {"n":1}` + rejected,
		"SELECT f(max(n)) AS n FROM e GROUP BY TUMBLE('10s')":                                                `{"n":1} 2:invalid_json 3:late -1:function_failed`,
		"SELECT 1 FROM e GROUP BY TUMBLE('1h') HAVING f(max(n)) <> 0":                                        `2:invalid_json -1:function_failed`,
		"SELECT sum(f(n)) AS n FROM (SELECT max(n) AS n FROM e GROUP BY TUMBLE('1s')) GROUP BY TUMBLE('1h')": `{"n":1} 2:invalid_json 3:late -1:function_failed`,
	} {
		for _, random := range []*rand.Rand{nil, rand.New(rand.NewPCG(1, 0))} {
			if got := new(probe).driver(t, random, sql).feed(lines...).flush().bare(); got != want {
				t.Errorf("%s gave\n%s, want\n%s", sql, got, want)
			}
		}
	}
}

func TestAFunctionGetsOnlyTheRowsThatNeedItAndEachOnce(t *testing.T) {
	// Only WHERE sees the event with no time, since it needs none if WHERE removes it.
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
		p := new(probe)
		p.driver(t, nil, sql).feed(lines...).flush()
		if strings.Join(p.got, ",") != want {
			t.Errorf("%s called f with %q, want %s", sql, p.got, want)
		}
	}
	got := new(probe).driver(t, nil, "SELECT if(n = 3, f(n), 0) AS a, f(n) AS b FROM e").feed(lines...).bare()
	testbed.Mentions(t, got, `{"a":0,"b":1} {"a":0,"b":2} {"a":3,"b":3} {"a":0,"b":null}`)
}

func TestAFunctionIsCalledOnceForEachBatch(t *testing.T) {
	p := new(probe)
	lines := slices.Repeat([]string{`{"t":1,"n":1}`}, engine.BatchRecords)
	p.driver(t, nil, "SELECT sum(f(n)) FROM e GROUP BY TUMBLE('1h')").feed(lines...).feed(lines...)
	if p.crossings != 2 {
		t.Errorf("two batches took %d calls", p.crossings)
	}
}

func TestASlowFunctionCutsItsBatchShort(t *testing.T) {
	t.Parallel()
	d := (&probe{delay: 600 * time.Millisecond}).driver(t, nil, "SELECT f(n) AS n FROM e")
	var records []record.Record
	for i, n := range []int{13, 1, 2} {
		records = append(records, record.Record{Value: fmt.Appendf(nil, `{"t":1,"n":%d}`, n), Offset: int64(i), Time: record.NoTime})
	}
	if progress := d.worker.Process(d.state, record.Partition{}, records, clock, d); progress.Records != 1 {
		t.Errorf("got %+v", progress)
	}
	testbed.Mentions(t, d.feedRecords(records[1:]...).bare(), `{"n":1} {"n":2} 0:function_failed`)
}

func TestAPaneThatFailsTakesTheEarlierOnesBack(t *testing.T) {
	d := new(probe).driver(t, nil, "SELECT f(sum(n)) AS n FROM e GROUP BY TUMBLE('10s')", "ALLOWED_LATENESS=1m")
	d.feed(`{"t":1,"n":12}`, `{"t":10}`, `{"t":2,"n":1}`)
	testbed.Mentions(t, d.bare(), `{"n":12,"_pane":{"index":0,"timing":"on_time","replaces":[]}} {"_pane":{"index":1,"timing":"late","replaces":[ID]}} -1:function_failed`)
}
