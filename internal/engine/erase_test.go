package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	forgetWhen   = "FORGET_WHEN=forget"
	forgetUser   = forgetWhen + " AND k IS NOT NULL"
	countsOfKeys = "QUERY=SELECT k, count(*) AS c FROM e GROUP BY k, SESSION('10s')"
)

func request(key string, second int64) string {
	return fmt.Sprintf(`{"k":%q,"t":%d,"forget":true}`, key, second)
}

func TestWhatCountsAsARequest(t *testing.T) {
	t.Parallel()
	const (
		onlyB   = `{"k":"b","c":1}`
		aAndB   = `{"k":"a","c":1} {"k":"b","c":1}`
		where   = "QUERY=SELECT k, count(*) AS c FROM e WHERE forget IS NULL GROUP BY k, SESSION('10s')"
		gap     = "QUERY=SELECT k, count(*) AS c FROM e GROUP BY k, SESSION(if(forget, k, '10s'))"
		unnest  = "QUERY=SELECT k, count(*) AS c FROM e, UNNEST(items) AS item GROUP BY k, SESSION('10s')"
		parsed  = "QUERY=SELECT k, count(*) AS c FROM (SELECT parse_json(j).k AS k FROM e) GROUP BY k, SESSION('10s')"
		eventOf = `{"k":%q,"t":100,"items":[1],"j":"{\"k\":\"%[1]s\"}"}`
	)
	for _, c := range []struct {
		name, query, line, want string
		outcome                 engine.Outcome
	}{
		{"plain", countsOfKeys, request("a", 101), onlyB, engine.Erased},
		{"late", countsOfKeys, request("a", 1), onlyB, engine.Erased},
		{"far ahead", countsOfKeys, request("a", 4e9), onlyB, engine.Erased},
		{"no time", countsOfKeys, `{"k":"a","forget":true}`, onlyB, engine.Erased},
		{"bad time", countsOfKeys, `{"k":"a","t":"soon","forget":true}`, onlyB, engine.Erased},
		{"removed by WHERE", where, request("a", 101), onlyB, engine.Erased},
		{"bad gap", gap, request("a", 101), onlyB, engine.Erased},
		{"nothing to unnest", unnest, request("a", 101), onlyB, engine.Erased},
		{"nothing to unnest or erase", unnest, line("a", 101), aAndB, engine.Skipped},
		{"computed key", parsed, `{"j":"{\"k\":\"a\"}","forget":true}`, onlyB, engine.Erased},
		{"unknown key", countsOfKeys, request("c", 101), aAndB, engine.Erased},
		{"no key", countsOfKeys, `{"t":101,"forget":true}`, aAndB + " 2:null_key", engine.Bad},
		{"empty key", countsOfKeys, request("", 101), aAndB + " 2:null_key", engine.Bad},
	} {
		for _, d := range []*driver{newDriver(t, nil, forgetWhen, c.query), newShuffler(t, nil, 1, 1, forgetWhen, c.query)} {
			d.feed(fmt.Sprintf(eventOf, "a"), fmt.Sprintf(eventOf, "b"), c.line).flush()
			if got := d.summary(); got != c.want || d.counts[c.outcome] != 1 || d.counts.Total() != 3 || d.warned != nil {
				t.Errorf("%s: got %s, want %s; counted %v and warned of %v", c.name, got, c.want, d.counts, d.warned)
			}
		}
	}
}

func TestAnEventFromBeforeAnErasureIsSkippedForAWhile(t *testing.T) {
	t.Parallel()
	const running = "QUERY=SELECT k, count(*) AS c FROM e GROUP BY k"
	d := newDriver(t, nil, forgetWhen, running).feed(request("a", 100)).restart(running)
	d.feed(line("a", 99), line("b", 99), line("a", 100), line("b", 3704), line("a", 99)).publish()
	d.feed(line("b", 3705), line("a", 99)).publish()
	testbed.SameLines(t, strings.Fields(d.summary()),
		[]string{`{"k":"b","c":2}`, `{"k":"a","c":1}`, `{"k":"b","c":3}`, `{"k":"a","c":2}`})
	if d.counts[engine.Skipped] != 2 {
		t.Errorf("counted %v", d.counts)
	}
}

func TestADuplicateDoesNotBringAnErasedKeyBack(t *testing.T) {
	t.Parallel()
	event := `{"k":"a","t":100,"id":1}`
	d := newDriver(t, nil, forgetWhen, countsOfKeys, "DEDUP_BY=id").feed(event, `{"k":"a","id":1,"forget":true}`, event)
	if got := d.flush().summary(); got != "" || d.counts[engine.Erased] != 1 || d.counts[engine.Skipped] != 1 {
		t.Errorf("got %s, and counted %v", got, d.counts)
	}
}

func TestAnErasureRetractsThePanesThatCouldStillChange(t *testing.T) {
	t.Parallel()
	for window, want := range map[string]int{
		", SESSION('10s')": 1, ", SESSION('10s', max_events => 9)": 1, ", TUMBLE('10s')": 1, ", HOP('5s', '10s')": 2, "": 1,
	} {
		query := "QUERY=SELECT k, count(*) AS c, CAST(k AS BIGINT) AS number FROM e GROUP BY k" + window
		d := newDriver(t, nil, forgetWhen, query, "EARLY_INTERVAL=1s").tick(0).feed(line("a", 100)).tick(time.Second)
		panes := d.results
		warnings := len(d.warned)
		retractions := d.feed(request("a", 101)).flush().results[len(panes):]
		if len(panes) != want || len(retractions) != want || len(d.warned) != warnings {
			t.Fatalf("%s: %v was followed by %v, and the warnings are %v", window, panes, retractions, d.warned)
		}
		for i, pane := range panes {
			testbed.Mentions(t, retractions[i], `{"_pane":{`, `"replaces":[`+idPattern.FindString(pane)+`]`)
		}
	}
}

func TestAReceiverWithoutTheSettingErasesWhatASourceSends(t *testing.T) {
	t.Parallel()
	d := newShuffler(t, nil, 1, 2, countsOfKeys).feed(line("a", 100), line("b", 100))
	d.restart(forgetWhen, countsOfKeys).produce(request("a", 101), line("b", 101)).runSources()
	if got := d.restart(countsOfKeys).flush().summary(); got != `{"k":"b","c":2}` {
		t.Errorf("got %s", got)
	}
}

func TestARequestForAUserFindsTheKeysOfExpiredSessions(t *testing.T) {
	t.Parallel()
	for _, window := range []string{"SESSION('10s')", "SESSION('10s', max_events => 9)"} {
		d := newDriver(t, nil, forgetUser, "QUERY=SELECT count(*) FROM e GROUP BY k, d, "+window)
		d.feed(`{"k":"leaver","d":1,"t":100}`, line("b", 116))
		if len(d.results) != 1 || !d.basesHave("leaver") || d.feed(request("leaver", 116)).basesHave("leaver") {
			t.Errorf("%s: the session was not remembered, or still is", window)
		}
	}
}

func TestARequestThatLacksAPartErasesOnlyWhatTheConditionNames(t *testing.T) {
	t.Parallel()
	const (
		query = "QUERY=SELECT k, d FROM e GROUP BY k, d, SESSION('10s')"
		onlyB = `{"k":"b","d":"ios"}`
		both  = `{"k":"a","d":"ios"} ` + onlyB
	)
	for _, c := range []struct{ condition, line, want string }{
		{forgetWhen, `{"k":"a","d":"ios","forget":true}`, onlyB},
		{forgetWhen, `{"d":"ios","forget":true}`, both + " 2:null_key"},
		{forgetWhen, `{"k":"a","forget":true}`, both + " 2:null_key"},
		{forgetWhen + " OR k IS NOT NULL AND other", `{"k":"a","forget":true}`, both + " 2:null_key"},
		{forgetUser, `{"k":"a","forget":true}`, onlyB},
		{forgetUser, `{"k":"a","d":"web","forget":true}`, both},
		{forgetUser, `{"k":"","d":"ios","forget":true}`, both + " 2:null_key"},
	} {
		d := newDriver(t, nil, c.condition, query)
		d.feed(`{"k":"a","d":"ios","t":100}`, `{"k":"b","d":"ios","t":100}`, c.line).flush()
		if got := d.summary(); got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.condition, c.line, got, c.want)
		}
	}
}

func TestAPartThatIsComputedFromWhatARequestLacksMatchesEveryValue(t *testing.T) {
	t.Parallel()
	const (
		onlyUser = `{"k":"a","t":101,"forget":true}`
		onlyB    = `{"k":"b"}`
		both     = `{"k":"a"} ` + onlyB
	)
	for _, c := range []struct{ part, line, want string }{
		{"coalesce(d, 'unknown')", onlyUser, onlyB},
		{"coalesce(d, 'unknown')", `{"k":"a","d":"","forget":true}`, onlyB},
		{"coalesce(d, 'unknown')", `{"k":"a","d":"ios","forget":true}`, onlyB},
		{"coalesce(d, 'unknown')", `{"k":"a","d":"web","forget":true}`, both},
		{"CASE WHEN d = 'ios' THEN k ELSE 'other' END", onlyUser, onlyB},
		{"d IS NULL", onlyUser, onlyB},
		{"date_trunc('minute', _time)", `{"k":"a","t":121,"forget":true}`, onlyB},
		{"t / 10", `{"k":"a","t":121,"forget":true}`, onlyB},
	} {
		d := newDriver(t, nil, forgetUser, "QUERY=SELECT k FROM e GROUP BY k, "+c.part+", SESSION('1h')")
		d.feed(`{"k":"a","d":"ios","t":100}`, `{"k":"b","d":"ios","t":100}`, c.line).flush()
		if got := d.summary(); got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.part, c.line, got, c.want)
		}
	}
}

func TestARequestForAUserFindsAllItsKeysAfterAnUnnest(t *testing.T) {
	t.Parallel()
	const event = `{"k":%q,"d":"ios","t":100,"items":[1]}`
	for _, part := range []string{"item", "d", "coalesce(d, 'unknown')"} {
		query := "QUERY=SELECT k FROM e, UNNEST(items) AS item GROUP BY k, " + part + ", SESSION('1h')"
		d := newDriver(t, nil, forgetUser, query)
		d.feed(fmt.Sprintf(event, "a"), fmt.Sprintf(event, "b"), request("a", 101)).flush()
		if got := d.summary(); got != `{"k":"b"}` {
			t.Errorf("%s: got %s", part, got)
		}
	}
}

func TestANumberAndItsTextNameOneKey(t *testing.T) {
	t.Parallel()
	for _, spellings := range [][2]string{{`42`, `"42"`}, {`"42"`, `42`}} {
		for _, query := range []string{countsOfKeys, "QUERY=SELECT count(*) FROM e GROUP BY k, d, SESSION('10s')"} {
			d := newShuffler(t, nil, 1, 3, forgetUser, query)
			event := `{"k":` + spellings[0] + `,"d":1,"t":100}`
			if got := d.feed(event, `{"k":`+spellings[1]+`,"t":101,"forget":true}`, event).flush().summary(); got != "" {
				t.Errorf("%v: got %s", spellings, got)
			}
		}
	}
}

func TestAHugeKeyIsErasedOnlyWhereItGoesToOnePartition(t *testing.T) {
	t.Parallel()
	huge := request(strings.Repeat("k", 65<<10), 100)
	for keys, want := range map[string]string{"k": "", "k, d": "0:too_large"} {
		d := newDriver(t, nil, forgetUser, "QUERY=SELECT count(*) FROM e GROUP BY "+keys)
		if got := d.feed(huge).summary(); got != want {
			t.Errorf("by %s: got %q, want %q", keys, got, want)
		}
	}
}

func TestAStageThatLacksANamedPartKeepsItsKey(t *testing.T) {
	t.Parallel()
	d := newDriver(t, nil, forgetWhen, "QUERY="+erasedQueries["regrouped"])
	d.feed(`{"k":"a","d":1,"t":80}`, `{"k":"a","d":2,"t":100}`, `{"k":"a","d":2,"t":100,"forget":true}`)
	if got := d.flush().summary(); got != `{"k":"a","sum_n":1}` {
		t.Errorf("got %s", got)
	}
}

func TestRowsThatCarryAKeyGoWhileTheyWait(t *testing.T) {
	t.Parallel()
	// The open session of c holds the second stage back, so the rows of a and b wait there.
	query := `QUERY=SELECT k, lag(k) OVER (ORDER BY _time) AS before FROM
		(SELECT k, count(*) OVER (PARTITION BY k, SESSION('10s')) AS n FROM e)`
	d := newDriver(t, nil, forgetWhen, query)
	d.feed(line("c", 100), line("leaver", 101), line("b", 102), line("c", 109), line("c", 118)).restart(forgetWhen, query)
	if !d.basesHave("leaver") {
		t.Fatal("no row of the key waits")
	}
	d.feed(request("leaver", 118)).restart(query).flush()
	want := `{"k":"c","before":null} {"k":"b","before":"c"} {"k":"c","before":"b"} {"k":"c","before":"c"}`
	if got := d.summary(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAQueryThatHoldsNothingOnlyDropsRequests(t *testing.T) {
	t.Parallel()
	for _, ids := range []string{"DEDUP_BY=", "DEDUP_BY=k"} {
		d := newDriver(t, nil, forgetWhen, ids, "QUERY=SELECT k FROM e").feed(request("a", 100), line("a", 99))
		if got := d.summary(); got != `{"k":"a"}` || d.counts[engine.Erased] != 1 {
			t.Errorf("got %s, and counted %v", got, d.counts)
		}
	}
}

func TestManyRequestsShareABatch(t *testing.T) {
	t.Parallel()
	d := newDriver(t, nil, forgetUser, "QUERY=SELECT max(page) FROM e GROUP BY k, d, SESSION('10s')")
	d.produce(manyLines(1000, func(i int) string {
		return fmt.Sprintf(`{"k":%d,"t":100,"page":"%0100d","forget":%t}`, i/2, i, i%2 == 1)
	})...)
	d.step(clicks)
	changed := d.state().ChangedBytes()
	if d.counts[engine.Erased] != 500 || d.state().Size().Open > 0 || changed > 1<<20 {
		t.Errorf("one step counted %v, and left %+v with %d changed bytes", d.counts, d.state().Size(), changed)
	}
}
