package replay_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

type event struct {
	Key  string `avro:"k"`
	Time int64  `avro:"t"`
}

// Two orders of an event's fields, in Avro's schema language.
const (
	keyFirst  = `{"name":"k","type":"string"},{"name":"t","type":"long"}`
	timeFirst = `{"name":"t","type":"long"},{"name":"k","type":"string"}`
)

func avroContainer(t *testing.T, fields string, events ...event) string {
	t.Helper()
	var file bytes.Buffer
	schema := avro.MustParse(`{"type":"record","name":"E","fields":[` + fields + `]}`)
	w, err := ocf.NewWriter(&file, schema, ocf.WithCodec(ocf.SnappyCodec()), ocf.WithBlockCount(1500))
	testbed.Must(t, err)

	for _, e := range events {
		testbed.Must(t, w.Encode(e))
	}
	testbed.Must(t, w.Close())
	return file.String()
}

func delimitedProtobuf(events []event) string {
	var file []byte
	for _, e := range events {
		message := protowire.AppendTag(nil, 1, protowire.BytesType)
		message = protowire.AppendString(message, e.Key)
		message = protowire.AppendTag(message, 2, protowire.VarintType)
		message = protowire.AppendVarint(message, uint64(e.Time))
		file = protowire.AppendBytes(file, message)
	}
	return string(file)
}

// printed writes each event by a layout that takes its key and its time.
func printed(layout string, events []event) string {
	var file strings.Builder
	for _, e := range events {
		fmt.Fprintf(&file, layout, e.Key, e.Time)
	}
	return file.String()
}

func protobufSettings(t *testing.T, fields string) []string {
	t.Helper()
	schema := testbed.File(t, "e.proto", `syntax = "proto3"; message E { `+fields+` }`)
	return []string{"FORMAT=protobuf", "SCHEMA_FILE=" + schema}
}

func TestEveryFormatGivesTheSameSessions(t *testing.T) {
	const (
		query     = "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION(t, '3s')"
		textQuery = "QUERY=SELECT split_part(value, '\t', 1) AS k, count(*) FROM e " +
			"GROUP BY k, SESSION(split_part(value, '\t', 2), '3s')"
		jsonLine = "{\"k\":%q,\"t\":%d}\n"
	)
	var events []event
	for i := range int64(5000) {
		events = append(events, event{Key: fmt.Sprint("k", i*i%97), Time: i / 10})
	}
	want := runWith(t, []string{query}, text(printed(jsonLine, events))).results.String()

	check := func(name string, settings []string, files ...io.Reader) {
		t.Helper()
		got := runWith(t, append([]string{query}, settings...), files...)
		if got.err != nil || got.summary.Counts[engine.Applied] != 5000 || got.log.Len() > 0 {
			t.Errorf("%s gave %v, %v, %s", name, got.summary, got.err, &got.log)
		}
		if got.results.String() != want {
			t.Errorf("%s gave other results", name)
		}
	}

	container := avroContainer(t, keyFirst, events...)
	check("a container", nil, text(container))
	check("a gzipped container", []string{"FORMAT=avro"}, text(gzipped(container)))
	check("two schemas, and JSON", nil,
		text(avroContainer(t, keyFirst, events[:2000]...)),
		text(avroContainer(t, timeFirst, events[2000:4000]...)),
		text(printed(jsonLine, events[4000:])))

	protobuf := protobufSettings(t, "string k = 1; int64 t = 2;")
	check("Protobuf", protobuf, text(delimitedProtobuf(events)))
	check("Protobuf, byte by byte", protobuf, iotest.OneByteReader(text(delimitedProtobuf(events))))

	arrays := printed("[{\"k\":%q,\n\"t\":%d}]\n", events)
	check("arrays", []string{"FRAMING=array"}, text(arrays))
	check("objects of two lines", []string{"FRAMING=newline"}, text(arrays))
	check("text", []string{"FORMAT=raw_string", textQuery}, text("\uFEFF"+printed("%s\t%d\r\n", events)))
}

func TestAFaultInABinaryFileIsGivenWithItsRecord(t *testing.T) {
	job := []string{"KEY=k", "TIME=t"}
	file := avroContainer(t, keyFirst, event{Key: "a", Time: 1}, event{Key: "a", Time: 1 << 62})
	deadLetters := runWith(t, job, text(file)).deadLetters.String()
	testbed.Mentions(t, deadLetters, `"reason":"future_time"`, `"origin":{"file":"file1","record":2}`)

	protobuf := protobufSettings(t, "string k = 1;")
	for _, c := range []struct {
		settings   []string
		file, says string
	}{
		{nil, file[:len(file)-20], "reading file1, record 1: the Avro file is cut short"},
		{nil, file[:20], "cannot read file1: the Avro header is damaged"},
		{[]string{"FORMAT=avro"}, `{"k":1}`, "no Avro container file"},
		{protobuf, `{"k":1}`, "with SESSIONIZER_FORMAT=protobuf, each message follows its length"},
		{protobuf, "\x05\x0a", "file1, record 1: the file ends inside a message"},
		{protobuf, "\xff\xff\xff\xff\x01", "over the limit"},
		{protobuf, "\x02\x08\x01", "no record in it is readable as protobuf"},
	} {
		err := runWith(t, append(job, c.settings...), text(c.file)).err
		testbed.Mentions(t, fmt.Sprint(err), c.says)
	}
}

func TestADeadLetterSaysWhichEventOfItsLineItIs(t *testing.T) {
	settings := []string{"QUERY=SELECT e.k FROM s, UNNEST(batch) AS e", "TIME=e.t"}
	o := runWith(t, settings, text("{}\n"+`{"batch":[{"t":1},{"k":2}]}`))
	testbed.Mentions(t, o.deadLetters.String(), `"origin":{"file":"file1","line":2,"event":2},"record":"{\"k\":2}"}`)
	testbed.Mentions(t, o.log.String(), "file1:2, event 2")
}
