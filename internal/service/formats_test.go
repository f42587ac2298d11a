package service_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

type object = map[string]any

func avroRecord(fields string) string {
	return `{"type":"record","name":"E","fields":[` + fields + `]}`
}

func reasons(b *testbed.Bed) (all []string) {
	for _, letter := range b.Read(b.DeadLetters()) {
		all = append(all, header(letter, "sessionizer.reason"))
	}
	return all
}

func TestARegistryOutageHoldsOnlyThePartitionThatNeedsIt(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const timeField = `{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}}`
		const behind = 6000 // more than a queue takes
		b.CreateTopic(b.Input, 2, nil)
		registry := testbed.NewRegistry(t)
		key := registry.Avro("key", avroRecord(`{"name":"id","type":"long"}`))
		old := registry.Avro("value", avroRecord(timeField))
		later := registry.Avro("value", avroRecord(`{"name":"n","type":"int"},`+timeField))
		events := func(partition int32, write func(any) []byte, n int) (all []*kgo.Record) {
			for range n {
				all = append(
					all,
					&kgo.Record{Partition: partition, Key: key(object{"id": partition}), Value: write(object{"n": 1, "t": epoch})},
				)
			}
			return all
		}
		settings := []string{"FORMAT=avro", "KEY_FORMAT=avro", registry.Setting(), "SHUFFLE=never", "IDLE_TIMEOUT=0",
			"QUERY=SELECT _key.id, count(*), sum(n) AS n FROM e GROUP BY _key.id, SESSION(t, '1h')"}
		b.Place(slices.Concat(events(0, old, 1), events(1, old, 1))...)
		r := start(b, forever, settings...)
		r.awaitMetric(applied, 2)

		registry.Status.Store(http.StatusServiceUnavailable)
		b.Place(
			slices.Concat(
				events(0, old, 1),
				events(0, later, 1),
				[]*kgo.Record{{Value: format.AppendPrefix(nil, 99)}},
				events(0, old, behind),
			)...)
		r.awaitLog("its partition waits")
		r.awaitMetric(fmt.Sprintf(`partition_paused{partition="0",topic=%q}`, b.Input), 1)
		b.Place(events(1, old, 1)...)
		r.awaitMetric(applied, 4)
		testbed.Eventually(t, "all before the waiting record is committed", func() bool { return b.CommittedRecords() == 4 })
		if status, _ := r.get("/healthz"); status != http.StatusOK || len(reasons(b)) > 0 {
			t.Errorf("the health is %d, with the dead letters %v", status, reasons(b))
		}

		registry.Status.Store(0)
		r.awaitMetric(applied, 5+behind)
		r.stop()
		start(b, flush, settings...).finish()
		testbed.Mentions(t, fmt.Sprint(b.Values(b.Output)), `{"id":0,"count":6003,"n":1,`, `{"id":1,"count":2,"n":null,`)
		testbed.SameLines(t, reasons(b), []string{"unknown_schema"})
	})
}

func TestAPartitionThatWaitsForTheRegistryIsNotIdle(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	registry := testbed.NewRegistry(t)
	b.CreateTopic(b.Input, 1, keptForever)
	first := at("a", 0)
	second := at("a", 50*time.Millisecond)
	first.Value = registry.Avro("s", `"int"`)(1)
	second.Value = registry.Avro("s", `"long"`)(1)
	b.Produce(first)
	r := start(b, forever, "FORMAT=avro", registry.Setting(), "GAP=100ms", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=2s")
	r.awaitMetric(applied, 1)
	registry.Status.Store(http.StatusBadGateway)
	b.Produce(second)
	testbed.Eventually(t, "the outage has outlasted the idle timeout", func() bool { return registry.Requests.Load() > 8 })
	registry.Status.Store(0)
	testbed.Eventually(t, "the session closes", func() bool { return len(sessions(b)) > 0 })
	testbed.SameLines(t, sessions(b), []string{"a:2"})
}

// fromAvro reads a key or a value by the schema that it names.
func fromAvro(t *testing.T, registry *testbed.Registry, subject string, data []byte) (datum object) {
	t.Helper()
	schema, found := registry.GetSchema(subject, 1)
	if !found || !bytes.HasPrefix(data, binary.BigEndian.AppendUint32([]byte{0}, uint32(schema.ID))) {
		t.Fatalf("%q does not name the schema of %s", data, subject)
	}
	_, err := avro.MustParse(schema.Schema.Schema).Decode(data[5:], &datum)
	testbed.Must(t, err)
	return datum
}

func TestUpsertsInAvro(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		registry := testbed.NewRegistry(t)
		for _, event := range []string{
			`"a","t":20,"n":1`,
			`"b","t":60,"n":9223372036854775807`,
			`"a","t":15,"n":2`,
			`"b","t":61,"n":9223372036854775807`,
		} {
			b.Produce(kgo.StringRecord(`{"k":` + event + "}"))
		}
		settings := []string{
			registry.Setting(),
			"OUTPUT_FORMAT=avro",
			"OUTPUT_KEY_FORMAT=avro",
			"OUTPUT_MODE=upsert",
			"WATERMARK_DELAY=5s",
			"ALLOWED_LATENESS=1h",
			"QUERY=SELECT CAST(k AS VARCHAR) AS k, sum(CAST(n AS BIGINT)) AS n FROM e GROUP BY k, SESSION(t, '10s')",
		}
		cfg, _, err := pipeline.Load(b.Environ(settings...))
		testbed.Must(t, err)
		var checked strings.Builder
		testbed.Must(t, admin.Check(t.Context(), cfg, &checked))
		testbed.Mentions(t, checked.String(), "the schema fits subject "+b.Output+"-value")
		if registry.SubjectExists(b.Output + "-value") {
			t.Error("check has registered the schema")
		}

		start(b, flush, settings...).finish()
		table := map[any]string{}
		for _, r := range b.Read(b.Output) {
			id := fromAvro(t, registry, b.Output+"-key", r.Key)["key"]
			delete(table, id)
			if r.Value != nil {
				result := fromAvro(t, registry, b.Output+"-value", r.Value)
				table[result["_id"]] = fmt.Sprint(
					result["k"],
					" ",
					result["n"],
					" ",
					result["window"].(object)["start"].(time.Time).Unix(),
					" ",
					result["_pane"].(object)["timing"],
				)
			}
		}
		if len(table) != 1 || !strings.Contains(fmt.Sprint(table), "a 3 15 late") {
			t.Errorf("the table is %v", table)
		}
		testbed.SameLines(t, reasons(b), []string{"result_mismatch"})

		registry.Status.Store(http.StatusConflict)
		start(b, flush, settings...).refuses("status 409", "earlier schemas")
	})
}

func TestTextInAndOut(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(kgo.KeyStringRecord("k", "GET /a\r\nGET \nPUT\nGET /\xff\x00\nGET /\xe9\nGET /é\n"))
	start(
		b,
		untilEnd,
		"FORMAT=raw_string",
		"FRAMING=newline",
		"OUTPUT_FORMAT=raw_string",
		"QUERY=SELECT regexp_extract(value, 'GET (.*)', 1) FROM e",
	).finish()
	var got []string
	for _, r := range b.Read(b.Output) {
		got = append(got, fmt.Sprintf("%s %q %v", r.Key, r.Value, r.Value == nil))
	}
	testbed.SameLines(t, got, []string{`k "/a" false`, `k "" false`, `k "" true`, `k "/�" false`, `k "/é" false`})
	letter := b.Read(b.DeadLetters())[0]
	testbed.SameLines(
		t,
		[]string{
			string(letter.Value),
			header(letter, "sessionizer.reason"),
			header(letter, "sessionizer.offset"),
			header(letter, "sessionizer.event"),
		},
		[]string{"GET /\xff\x00", "invalid_text", "0", "4"},
	)
}

func TestExactSumsOfBinaryKeysAndTheirLosses(t *testing.T) {
	for _, shuffle := range []string{"never", "always"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				settings := []string{"SHUFFLE=" + shuffle, "QUERY=SELECT _key, sum(p) AS p FROM e GROUP BY _key, SESSION('1h')"}
				b.CreateTopic(b.Input, 1, nil)
				b.Produce(kgo.KeyStringRecord("\x00\x80", `{"p":0.1}`), kgo.KeyStringRecord("\x00\x81", `{"p":"free"}`))
				r := start(b, service.Options{}, settings...)
				r.awaitMetric(applied, 2)
				r.awaitMetric(`unusable_values_total{reason="not_a_number"}`, 1)
				r.awaitLog(`expression=sum(p) origin="` + b.Input + `/0, offset 1"`)
				r.stop()
				b.Produce(kgo.KeyStringRecord("\x00\x80", `{"p":0.2}`))
				start(b, flush, settings...).finish()
				var got []string
				for _, result := range b.Read(b.Output) {
					columns, _, _ := strings.Cut(string(result.Value), `,"window"`)
					got = append(got, fmt.Sprintf("%x %s", result.Key, columns))
				}
				slices.Sort(got)
				testbed.SameLines(t, got, []string{`0080 {"_key":"0080","p":0.3`, `0081 {"_key":"0081","p":null`})
			})
		})
	}
}

func TestARunGoesOnFromInsideARecord(t *testing.T) {
	for _, shuffle := range []string{"never", "always"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, nil)
				b.Produce(
					kgo.StringRecord(`{"batch":[{"t":1,"n":1},{"t":1,"n":2},{"n":3},{"t":1,"n":4}]}`),
					kgo.StringRecord(`{"batch":[{"t":1,"n":5}]}`),
				)
				settings := []string{
					"SHUFFLE=" + shuffle,
					"QUERY=SELECT array_agg(e.n) AS n FROM s, UNNEST(batch) AS e GROUP BY TUMBLE(e.t, '1m')",
				}
				start(b, flush, with(settings, "BAD_DATA=fail")...).refuses("offset 0", "in its event 3")
				start(b, flush, settings...).finish()
				testbed.Mentions(t, fmt.Sprint(b.Values(b.Output), reasons(b)), `[{"n":[1,2,4,5],`, "[bad_time]")
			})
		})
	}
}
