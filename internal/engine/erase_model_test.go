package engine_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// visit is an event of a user's device, or a request. A request with no device names only the user.
type visit struct {
	user, device string
	second, id   int
	isRequest    bool
}

func (v visit) String() string {
	return fmt.Sprintf(`{"k":%q,"d":%q,"t":%d,"n":%d,"id":%d,"forget":%t}`,
		v.user, v.device, v.second, v.id%6, v.id, v.isRequest)
}

func (v visit) names(other visit) bool {
	return v.user == other.user && (v.device == "" || v.device == other.device)
}

// randomVisits returns events that are less than 5 s out of order.
func randomVisits(random *rand.Rand, count int) []visit {
	var visits []visit
	now := 100
	for id := range count {
		now += random.IntN(2)
		v := visit{
			user:      fmt.Sprint("user-", random.IntN(5)),
			device:    pick(random, "phone", "laptop"),
			second:    now - random.IntN(5),
			id:        id,
			isRequest: random.IntN(12) == 0,
		}
		if v.isRequest && random.IntN(2) == 0 {
			v.device = ""
		}
		visits = append(visits, v)
	}
	return visits
}

func linesOfVisits(visits []visit) []string {
	return manyLines(len(visits), func(i int) string { return visits[i].String() })
}

// modelSessions returns the sessions of a gap of 8 s and a delay of 5 s, as "user device events".
func modelSessions(visits []visit) (results []string) {
	var held, requests []visit
	closeUpTo := func(watermark int) {
		slices.SortStableFunc(held, func(a, b visit) int { return a.second - b.second })
		var open []visit
		for len(held) > 0 {
			var session, others []visit
			for _, v := range held {
				if len(session) == 0 || session[0].names(v) && v.second < session[len(session)-1].second+8 {
					session = append(session, v)
				} else {
					others = append(others, v)
				}
			}
			held = others
			if last := session[len(session)-1]; last.second+8 <= watermark {
				results = append(results, fmt.Sprintf(`{"k":%q,"d":%q,"c":%d}`, last.user, last.device, len(session)))
			} else {
				open = append(open, session...)
			}
		}
		held = open
	}

	for _, v := range visits {
		isBefore := func(request visit) bool { return request.names(v) && v.second < request.second }
		if v.isRequest {
			held = slices.DeleteFunc(held, v.names)
			requests = append(requests, v)
		} else if !slices.ContainsFunc(requests, isBefore) {
			held = append(held, v)
		}
		closeUpTo(v.second - 5)
	}
	closeUpTo(math.MaxInt)
	return sorted(results)
}

func TestErasuresGiveWhatANaiveModelGives(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, random *rand.Rand) {
		visits := randomVisits(random, 200)
		window := pick(random, "SESSION('8s')", "SESSION('8s', max_events => 1000)")
		d := newDriver(t, random, forgetUser, "QUERY=SELECT k, d, count(*) AS c FROM e GROUP BY k, d, "+window)
		d.feed(linesOfVisits(visits)...).flush()

		testbed.SameLines(t, sorted(strings.Fields(d.summary())), modelSessions(visits))
		if d.counts[engine.Erased] == 0 || d.counts.Total() != int64(len(visits)) {
			t.Errorf("counted %v", d.counts)
		}
	})
}

const (
	sessionsOfUsers = "(SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('3s'))"
	rowsAhead       = "(SELECT k, d, n, id, lead(n, 1, 0) OVER (PARTITION BY k ORDER BY t) AS next FROM e)"
)

// erasedQueries have every operator, as a first stage and as a later one. Each can lose all that it has of a user.
var erasedQueries = map[string]string{
	"sessions":    "SELECT k, d, count(*), array_agg(id) FROM e GROUP BY k, d, SESSION('3s')",
	"rules":       "SELECT k, d, count(*) FROM e GROUP BY d, k, SESSION('4s', max_events => 4, end_when => n = 2)",
	"tumbling":    "SELECT k, d, count(DISTINCT n) FROM e GROUP BY k, d, TUMBLE('10s')",
	"sliding":     "SELECT k, d, sum(n) FROM e GROUP BY k, d, HOP('3s', '26s')",
	"functions":   "SELECT k, id, lead(n) OVER (PARTITION BY k, d, SESSION('20s') ORDER BY t, id) FROM e",
	"top":         "SELECT k, id FROM e QUALIFY row_number() OVER (PARTITION BY k, TUMBLE('30s') ORDER BY n, id) < 3",
	"held hop":    "SELECT k, n, sum(next) FROM " + rowsAhead + " GROUP BY n, k, HOP('4s', '12s')",
	"held tumble": "SELECT k, n, sum(next) FROM " + rowsAhead + " GROUP BY n, k, TUMBLE('12s')",
	"held gap":    "SELECT k, d, sum(next) FROM " + rowsAhead + " GROUP BY k, d, SESSION('3s')",
	"held rules":  "SELECT k, sum(next) FROM " + rowsAhead + " GROUP BY k, SESSION('3s', max_events => 3)",
	"held rows":   "SELECT k, id, lag(next) OVER (PARTITION BY k, d ORDER BY _time, id) FROM " + rowsAhead,
	"second key":  "SELECT k, n, count(*) FROM " + sessionsOfUsers + " GROUP BY n, k, TUMBLE('40s')",
	"carried":     "SELECT k, n, rank() OVER (PARTITION BY TUMBLE('40s') ORDER BY n DESC) FROM " + sessionsOfUsers,
	"regrouped": `SELECT k, sum(n) FROM (SELECT k, count(*) AS n FROM e GROUP BY k, d, SESSION('3s'))
		GROUP BY k, TUMBLE('40s')`,
}

func forErasedQueries(t *testing.T, seeds uint64, test func(t *testing.T, random *rand.Rand, query string)) {
	t.Parallel()
	for name, query := range erasedQueries {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, seeds, func(t *testing.T, random *rand.Rand) { test(t, random, "QUERY="+query) })
		})
	}
}

func TestErasuresDoNotDependOnBatchesOrRestores(t *testing.T) {
	forErasedQueries(t, 6, func(t *testing.T, random *rand.Rand, query string) {
		settings := []string{forgetUser, query, pick(random, "ALLOWED_LATENESS=0s", "ALLOWED_LATENESS=6s")}
		lines := linesOfVisits(randomVisits(random, 150))
		want := newDriver(t, nil, settings...).feed(lines...).flush()
		got := newDriver(t, random, settings...).feed(lines...).flush()
		testbed.SameLines(t, sorted(got.results), sorted(want.results))
		if got.counts != want.counts || len(got.rejected) > 0 {
			t.Errorf("counted %v, want %v; rejected %v", got.counts, want.counts, got.rejected)
		}
	})
}

// newAnyDriver returns a driver with no shuffle, or with a shuffle wherever there can be one.
func newAnyDriver(t *testing.T, random *rand.Rand, settings ...string) *driver {
	d := newDriver(t, random, settings...)
	if random.IntN(3) > 0 {
		d.rescale(1 + random.IntN(3))
	}
	return d
}

// basesHave reports whether a new base of any task has a text.
func (d *driver) basesHave(text string) (found bool) {
	d.settle().checkpointAll()
	for _, partition := range d.layout.Partitions() {
		d.beginBase(partition)
		d.checkpoint(partition, math.MaxInt32)
		found = found || bytes.Contains(slices.Concat(d.stores[partition].chain...), []byte(text))
	}
	return found
}

func TestNoStageKeepsAnErasedKey(t *testing.T) {
	forErasedQueries(t, 6, func(t *testing.T, random *rand.Rand, query string) {
		visits := slices.DeleteFunc(randomVisits(random, 100), func(v visit) bool { return v.isRequest })
		now := visits[len(visits)-1].second + 4
		visits = append(visits, visit{user: "user-0", device: "phone", second: now}, visit{user: "user-1", second: now})
		d := newAnyDriver(t, random, forgetUser, query).feed(linesOfVisits(visits)...)
		if !d.basesHave("user-0") {
			t.Fatal("no checkpoint has the key before the request")
		}

		d.feed(visit{user: "user-0", second: now, isRequest: true}.String())
		before := len(d.results)
		if d.basesHave("user-0") {
			t.Error("a base still has the key")
		}
		later := strings.Join(d.flush().results[before:], "\n")
		if strings.Contains(later, "user-0") || !strings.Contains(later, "user-") {
			t.Errorf("after the request came %s", later)
		}
	})
}

func TestAKeyThatIsErasedWhileAllIsHeldIsAsIfItHadNoEvents(t *testing.T) {
	forErasedQueries(t, 3, func(t *testing.T, random *rand.Rand, query string) {
		var all, others []string
		for id := range 100 {
			user := random.IntN(5)
			all = append(all, fmt.Sprintf(`{"k":%d,"d":%d,"t":%d,"n":%d,"id":%d}`, user, id%2, 100+id, id%6, id))
			if user != 0 {
				others = append(others, all[id])
			}
		}
		// The request overtakes some of the events before it, as it may from another partition.
		all = slices.Insert(all, random.IntN(len(all)), `{"k":0,"t":200,"forget":true}`)

		settings := []string{forgetUser, query, "WATERMARK_DELAY=10m"}
		got := newShuffler(t, random, 3, 1, settings...).rescale(3).feed(all[:50]...).rescale(2).feed(all[50:]...).flush()
		testbed.SameLines(t, sorted(got.results), sorted(newDriver(t, nil, settings...).feed(others...).flush().results))
	})
}
