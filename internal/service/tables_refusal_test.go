package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAMissingTableIsAwaitedAndNeverCreated(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		p := namePlans(b)
		b.CreateTopic(b.Input, 1, keptForever)
		b.CreateTopic(p.topic+"2", 1, compactedTopic)
		testbed.Mentions(t, complaint(b, p.query), "joins a table whose topic "+p.topic+" does not exist", "did you mean")
		r := start(b, forever, p.query)
		r.awaitLog(p.topic + " does not exist")
		r.stop()

		topics, err := b.Admin.ListTopics(t.Context())
		testbed.Must(t, err)
		if topics.Has(p.topic) || topics.Has(b.Journal()) {
			t.Errorf("the table's topic or the journal has been created")
		}
	})
}

func TestARecreatedTableStopsTheServiceBeforeAnEventSeesIt(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		p := newPlans(b)
		b.Produce(p.row("ada", "pro", 0))
		r := start(b, forever, p.query).awaitReady()
		deleteTopic(b, p.topic)
		b.Produce(visit("ada", time.Minute))
		r.awaitLog("cannot reach a table's topic")

		b.CreateTopic(p.topic, 2, compactedTopic)
		r.refuses("the topic of table " + p.topic + " has been deleted and created again")
		p.expect()
	})
}

func TestABadRowIsLeftOutOrStopsTheService(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	bad := p.row("ada", "", time.Second)
	bad.Value = []byte("{broken")
	produceTo(p.Bed, p.topic, 0, p.row("ada", "pro", 0), bad)
	p.Produce(visit("ada", time.Minute))

	start(p.Bed, forever, p.query, "BAD_DATA=fail").refuses(p.topic+"/0, offset 1", "SESSIONIZER_BAD_DATA is fail")
	r := start(p.Bed, forever, p.query).awaitReady()
	p.expect("ada pro")
	r.awaitLog("a bad record in a table's topic is left out")
	r.awaitMetric(p.series("bad_records_total"), 1)
}

func TestATableThatExpiresOrLacksAFieldIsReadWithAWarning(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		p := namePlans(b)
		b.CreateTopic(b.Input, 1, keptForever)
		b.CreateTopic(p.topic, 1, map[string]*string{"retention.ms": new("3153600000000")})
		b.Produce(p.row("ada", "pro", 0), visit("ada", time.Minute))
		out, err := check(b, p.query)
		testbed.Must(t, err)
		testbed.Mentions(t, out, "ok  table "+p.topic, "warn  "+p.topic, "cleanup.policy=compact")

		r := start(b, untilEnd, p.query+" WHERE p.plann IS NULL").finish()
		testbed.Mentions(t, r.log.String(), "cleanup.policy=compact", "field=plann", "did_you_mean=plan")
		p.expect("ada pro")
	})
}

func TestATableMayBeOnlyACompactedInputAndNeverTheOutput(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	joining := func(topic string) string { return strings.Replace(p.query, p.topic, topic, 1) }
	start(p.Bed, untilEnd, joining(p.Output)).refuses("a topic that this pipeline writes")
	start(p.Bed, untilEnd, joining(p.Input)).refuses("is the input, which is not a compacted topic")

	row := p.row("ada", "", 0)
	row.Value = []byte(`{"u":"ada","plan":"pro"}`)
	p.Produce(row)
	start(p.Bed, untilEnd, p.query, "INPUT_TOPICS="+p.topic).finish()
	p.expect("ada pro")
}

func TestATableNeedsOnlyTheRightToReadIt(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	p := newPlans(b.Bed)
	job := append(b.AsPlainUser(), p.query)
	b.Grant(documentedACLs(t, b.Group, "never")...)
	b.CreateTopicsOf(testbed.Commands(complaint(b.Bed, job...), "kafka-topics.sh"))

	read := testbed.ACLsOf(t, "kafka-acls.sh --bootstrap-server any --command-config admin.properties --add "+
		"--allow-principal User:"+testbed.PlainUser+" --operation Read --topic "+p.topic)
	sameACLs(t, grantsIn(t, complaint(b.Bed, job...)), read)
	start(b.Bed, forever, job...).refuses("Read on topic " + p.topic)

	b.Grant(read...)
	b.Produce(p.row("ada", "pro", 0), visit("ada", time.Minute))
	r := start(b.Bed, forever, job...)
	r.awaitMetric(applied, 1)
	r.awaitMetric(p.series("misses_total"), 0)
}
