package service_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var compactedTopic = map[string]*string{"cleanup.policy": new("compact")}

// plans is a topic that gives each user a plan, and the query that joins it.
type plans struct {
	*testbed.Bed
	topic string
	query string // gives a result for each event
}

func namePlans(b *testbed.Bed) plans {
	topic := b.Group + "-plans"
	query := fmt.Sprintf(`QUERY=SELECT e.u, p.plan FROM e LEFT JOIN %q AS p ON p._key = e.u`, topic)
	return plans{Bed: b, topic: topic, query: query}
}

// newPlans creates an input and a table's topic, each with two partitions.
func newPlans(b *testbed.Bed) plans {
	p := namePlans(b)
	b.CreateTopic(b.Input, 2, keptForever)
	b.CreateTopic(p.topic, 2, compactedTopic)
	return p
}

// row returns a version of a user's row, which is a tombstone if the plan is empty.
func (p plans) row(user, plan string, after time.Duration) *kgo.Record {
	r := &kgo.Record{Topic: p.topic, Key: []byte(user), Timestamp: epoch.Add(after)}
	if plan != "" {
		r.Value = fmt.Appendf(nil, `{"plan":%q}`, plan)
	}
	return r
}

func visit(user string, after time.Duration) *kgo.Record {
	return &kgo.Record{Key: []byte(user), Value: fmt.Appendf(nil, `{"u":%q}`, user), Timestamp: epoch.Add(after)}
}

// writeInTransaction writes rows to partition 0, and returns a function that ends their transaction.
func (p plans) writeInTransaction(rows ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	t := p.T
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka), kgo.TransactionalID(p.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testbed.Must(t, err)
	t.Cleanup(client.Close)
	testbed.Must(t, client.BeginTransaction())
	testbed.Must(t, client.ProduceSync(t.Context(), rows...).FirstErr())
	return func(how kgo.TransactionEndTry) { testbed.Must(t, client.EndTransaction(t.Context(), how)) }
}

// expect waits for as many results as it is given, each as "user plan", and compares them.
func (p plans) expect(want ...string) {
	p.T.Helper()
	var got []string
	testbed.Eventually(p.T, "the results are out", func() bool {
		got = nil
		for _, result := range p.Values(p.Output) {
			joined, _, _ := strings.Cut(result, `,"_`)
			got = append(got, strings.NewReplacer(`{"u":`, "", `,"plan":`, " ", `"`, "").Replace(joined))
		}
		return len(got) >= len(want)
	})
	testbed.SameLines(p.T, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (p plans) series(name string) string {
	return fmt.Sprintf(`table_%s{source="topic",table=%q}`, name, p.topic)
}

func TestEventsSeeTheCommittedVersionOfTheirTimeAlsoAfterARestart(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		p := newPlans(b)
		b.Produce(p.row("ada", "free", time.Hour), p.row("ada", "pro", 2*time.Hour), p.row("ada", "", 3*time.Hour))
		p.writeInTransaction(p.row("bob", "aborted", 0))(kgo.TryAbort)
		p.writeInTransaction(p.row("cy", "team", 0))(kgo.TryCommit) // the partition ends with a marker
		b.Produce(visit("ada", 0), visit("ada", 2*time.Hour), visit("ada", 3*time.Hour), visit("bob", 0), visit("cy", 0))
		start(b, untilEnd, p.query).finish()
		first := []string{"ada free", "ada pro", "ada null", "bob null", "cy team"}
		p.expect(first...)

		b.Produce(p.row("ada", "back", 4*time.Hour), visit("ada", 5*time.Hour), visit("cy", 5*time.Hour))
		r := start(b, forever, p.query)
		p.expect(append(first, "ada back", "cy team")...)
		r.awaitMetric(p.series("rows"), 2)
		r.awaitMetric(p.series("lookups_total"), 2)
		r.awaitMetric(p.series("misses_total"), 0)
	})
}

func TestAnEventSeesTheRowThatWasWrittenJustBeforeItWhateverReplicaReadsIt(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		p := newPlans(b)
		var want []string
		write := func() {
			for range 10 {
				user := fmt.Sprint("u", len(want))
				b.Produce(p.row(user, "pro", 0))
				b.Produce(visit(user, time.Minute))
				want = append(want, user+" pro")
			}
		}

		first := start(b, forever, p.query).awaitReady()
		write()
		second := start(b, forever, p.query)
		write()
		second.awaitMetric("tasks", 1)
		write()
		first.stop()
		write()

		addPartitions(b, p.topic, 3)
		produceTo(b, p.topic, 2, p.row("new", "team", 0))
		b.Produce(visit("new", time.Minute))
		p.expect(append(want, "new team")...)
	})
}

func TestAnOpenTransactionInATableDoesNotHoldEventsBack(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		p := newPlans(b)
		start(b, forever, p.query).awaitReady()
		produceTo(b, p.topic, 0, p.row("ada", "pro", 0))
		end := p.writeInTransaction(p.row("bob", "team", 0))
		b.Produce(visit("ada", time.Minute), visit("bob", time.Minute))
		p.expect("ada pro", "bob null")

		end(kgo.TryCommit)
		testbed.Eventually(t, "the commit's marker is written", func() bool { return len(b.Read(p.topic)) == 2 })
		b.Produce(visit("bob", time.Minute))
		p.expect("ada pro", "bob null", "bob team")
	})
}

func TestEventsWaitForATableThatCannotBeReadOnAndAreNotIdle(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	p := newPlans(b)
	registry := testbed.NewRegistry(t)
	encode := registry.Avro(p.topic+"-value", `{"type":"record","name":"P","fields":[{"name":"plan","type":"string"}]}`)
	r := start(b, forever, p.query, "IDLE_TIMEOUT=100ms", "TABLE_FORMATS="+p.topic+"=avro", registry.Setting())
	r.awaitReady()

	registry.Status.Store(http.StatusServiceUnavailable)
	row := p.row("ada", "", 0)
	row.Value = encode(map[string]any{"plan": "pro"})
	b.Produce(row)
	produceTo(b, b.Input, 0, visit("ada", time.Minute))

	r.awaitHolder("table")
	r.awaitMetric(p.series("stale"), 1)
	_, page := r.get("/status")
	testbed.Mentions(t, page, "waits for the table "+p.topic, "schema registry")
	r.awaitMetric(fmt.Sprintf(`partition_idle{partition="0",topic=%q}`, b.Input), 0)
	p.expect()

	registry.Status.Store(0)
	p.expect("ada pro")
	r.awaitMetric(p.series("stale"), 0)
}

func TestAReplicaThatLoadsIsHealthyOutsideTheGroupAndStopsOnASignal(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		p := newPlans(b)
		end := p.writeInTransaction(p.row("ada", "pro", 0))
		b.Produce(visit("ada", time.Minute))

		r := start(b, forever, p.query)
		testbed.Eventually(t, "the page says what is left", func() bool {
			_, page := r.get("/status")
			return strings.Contains(page, `"loaded":false`) && strings.Contains(page, "1 offsets left")
		})
		health, _ := r.get("/healthz")
		readiness, _ := r.get("/readyz")
		if health != http.StatusOK || readiness == http.StatusOK || r.metric("rebalances_total") != 0 {
			t.Errorf("/healthz gives %d and /readyz %d, or the replica has joined", health, readiness)
		}
		r.stop()

		r = start(b, untilEnd, p.query)
		end(kgo.TryCommit)
		r.finish()
		p.expect("ada pro")
	})
}

func TestATableIsFollowedOnWhenTheReplicaStartsAgainForAddedPartitions(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	query := strings.Replace(p.query, "p.plan", "max(p.plan) AS plan", 1) + " GROUP BY e.u"
	r := start(p.Bed, forever, query).awaitReady()
	addPartitions(p.Bed, p.Input, 3)
	r.awaitLog("joining the group again")

	p.Produce(p.row("ada", "pro", 0))
	produceTo(p.Bed, p.Input, 2, visit("ada", time.Minute))
	p.expect("ada pro")
	if loads := strings.Count(r.log.String(), "loaded a table"); loads != 1 {
		t.Errorf("the table was loaded %d times", loads)
	}
}

func TestAQuietTableLetsTheClockCloseASession(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	p.Produce(p.row("ada", "pro", 0), visit("ada", time.Minute))
	query := fmt.Sprintf(`QUERY=SELECT e.u, first(p.plan) AS plan FROM e JOIN %q AS p ON p._key = e.u
		GROUP BY e.u, SESSION('100ms')`, p.topic)
	start(p.Bed, forever, query, "IDLE_TIMEOUT=100ms", "WATERMARK_DELAY=0").awaitReady()
	testbed.Eventually(t, "the session is out", func() bool { return len(p.Values(p.Output)) > 0 })
	testbed.Mentions(t, p.Values(p.Output)[0], `"plan":"pro"`)
}

func TestATableIsReadOverItsDeletedStartAndItsCompactedEnd(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		// The bed compacts only its input, which therefore is the table.
		p := plans{Bed: b, topic: b.Input}
		events := b.Group + "-events"
		b.CreateTopic(p.topic, 1, keptForever)
		b.CreateTopic(events, 1, keptForever)
		b.Produce(p.row("bob", "deleted", 0))
		b.Produce(p.row("ada", "pro", 0))
		starts := kadm.Offsets{}
		starts.AddOffset(p.topic, 0, 1, -1)
		_, err := b.Admin.DeleteRecords(t.Context(), starts)
		testbed.Must(t, err)
		if b.FakeKafka != nil { // a real cleaner takes many seconds to come round
			b.CompactTail()
		}

		produceTo(b, events, 0, visit("ada", time.Minute), visit("bob", time.Minute))
		query := strings.Replace(namePlans(b).query, namePlans(b).topic, p.topic, 1)
		start(b, untilEnd, query, "INPUT_TOPICS="+events).finish()
		p.expect("ada pro", "bob null")
	})
}

func TestATableInAnotherFormatWaitsForTheRegistry(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	registry := testbed.NewRegistry(t)
	encode := registry.Avro(p.topic+"-value", `{"type":"record","name":"P","fields":[{"name":"plan","type":"string"}]}`)
	row := p.row("\x00\x00\x00\x07", "", 0)
	row.Value = encode(map[string]any{"plan": "pro"})
	p.Produce(row, visit("7", time.Minute))

	start(p.Bed, untilEnd, p.query).refuses("no record of table", "SESSIONIZER_TABLE_FORMATS="+p.topic)
	testbed.Mentions(t, complaint(p.Bed, p.query), "no record of table")
	avro := "TABLE_FORMATS=" + p.topic + "=avro/int"
	start(p.Bed, untilEnd, p.query, avro).refuses("needs SESSIONIZER_SCHEMA_REGISTRY_URL")

	registry.Status.Store(http.StatusServiceUnavailable)
	testbed.Mentions(t, complaint(p.Bed, p.query, avro, registry.Setting()), "cannot get schema")
	r := start(p.Bed, untilEnd, p.query, avro, registry.Setting())
	r.awaitLog("cannot get the schema of a table's record")
	registry.Status.Store(0)
	r.finish()
	p.expect("7 pro")
}

func TestAChangedFileIsReadAgainAndABrokenOneIsNot(t *testing.T) {
	t.Parallel()
	p := plans{Bed: testbed.Embedded(t)}
	p.CreateTopic(p.Input, 1, keptForever)
	path := testbed.File(t, "plans.csv", "u,plan\nada,free\n")
	series := func(name string) string { return fmt.Sprintf(`table_%s{source="file",table=%q}`, name, path) }
	p.Produce(visit("ada", 0))
	query := fmt.Sprintf(`QUERY=SELECT e.u, p.plan FROM e LEFT JOIN '%s' AS p ON p.u = e.u`, path)
	r := start(p.Bed, forever, query).awaitReady()
	p.expect("ada free")

	testbed.Rewrite(t, path, "u,plan\nada,pro\nbob,team\n")
	r.awaitMetric(series("rows"), 2)
	testbed.Rewrite(t, path, "u,plan\nada,first\nada,second\n")
	r.awaitMetric(series("stale"), 1)
	p.Produce(visit("ada", time.Minute), visit("cy", time.Minute))
	p.expect("ada free", "ada pro", "cy null")
	r.awaitMetric(series("misses_total"), 1)
}
