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

type keyed struct {
	K string `avro:"k"`
	T int64  `avro:"t"`
}

func container[T any](t *testing.T, fields string, events ...T) string {
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"E","fields":[`+fields+`]}`), ocf.WithCodec(ocf.SnappyCodec()), ocf.WithBlockCount(1500))
	testbed.Must(t, err)
	for _, e := range events {
		testbed.Must(t, w.Encode(e))
	}
	testbed.Must(t, w.Close())
	return file.String()
}

const keyField, timeField = `{"name":"k","type":"string"}`, `{"name":"t","type":"long"}`

func TestEveryFormatGivesTheSameSessions(t *testing.T) {
	var events []keyed
	var lines, tabbed, arrays strings.Builder
	var delimited []byte
	for i := range int64(5000) {
		e := keyed{fmt.Sprint("k", i*i%97), i / 10}
		events = append(events, e)
		fmt.Fprintf(&lines, "{\"k\":%q,\"t\":%d}\n", e.K, e.T)
		fmt.Fprintf(&arrays, "[{\"k\":%q,\n\"t\":%d}]\n", e.K, e.T)
		fmt.Fprintf(&tabbed, "%s\t%d\r\n", e.K, e.T)
		delimited = protowire.AppendBytes(delimited, protowire.AppendVarint(append(protowire.AppendString([]byte{1<<3 | 2}, e.K), 2<<3), uint64(e.T)))
	}
	const query = "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION(t, '3s')"
	want := runWith(t, []string{query}, text(lines.String()))
	whole := container(t, keyField+","+timeField, events...)
	proto := testbed.File(t, "e.proto", `syntax = "proto3"; message E { string k = 1; int64 t = 2; }`)
	for name, c := range map[string]struct {
		settings []string
		files    []io.Reader
	}{
		"a container":         {nil, []io.Reader{text(whole)}},
		"a gzipped container": {[]string{"FORMAT=avro"}, []io.Reader{bytes.NewReader(gzipped(whole))}},
		"two schemas, and JSON": {nil, []io.Reader{
			text(container(t, keyField+","+timeField, events[:2000]...)), text(container(t, timeField+","+keyField, events[2000:4000]...)),
			text(strings.SplitAfterN(lines.String(), "\n", 4001)[4000]),
		}},
		"Protobuf":               {[]string{"FORMAT=protobuf", "SCHEMA_FILE=" + proto}, []io.Reader{bytes.NewReader(delimited)}},
		"Protobuf, byte by byte": {[]string{"FORMAT=protobuf", "SCHEMA_FILE=" + proto}, []io.Reader{iotest.OneByteReader(bytes.NewReader(delimited))}},
		"arrays":                 {[]string{"FRAMING=array"}, []io.Reader{text(arrays.String())}},
		"objects of two lines":   {[]string{"FRAMING=newline"}, []io.Reader{text(arrays.String())}},
		"text": {
			[]string{"FORMAT=raw_string", "QUERY=SELECT split_part(value, '\t', 1) AS k, count(*) FROM e GROUP BY k, SESSION(split_part(value, '\t', 2), '3s')"},
			[]io.Reader{text("\uFEFF" + tabbed.String())},
		},
	} {
		got := runWith(t, append([]string{query}, c.settings...), c.files...)
		if got.err != nil || got.results.String() != want.results.String() || got.summary.Counts[engine.Applied] != 5000 || got.log.Len() > 0 {
			t.Errorf("%s gave %v, %v, %s", name, got.summary, got.err, &got.log)
		}
	}
}

func TestAFaultInABinaryFileIsGivenWithItsRecord(t *testing.T) {
	job := []string{"KEY=k", "TIME=t"}
	file := container(t, keyField+","+timeField, keyed{"a", 1}, keyed{"a", 1 << 62})
	testbed.Mentions(t, runWith(t, job, text(file)).letters.String(), `"reason":"future_time"`, `"origin":{"file":"file1","record":2}`)
	protobuf := append(job, "FORMAT=protobuf", "SCHEMA_FILE="+testbed.File(t, "e.proto", `syntax = "proto3"; message E { string k = 1; }`))
	for _, c := range []struct {
		settings   []string
		file, says string
	}{
		{job, file[:len(file)-20], "reading file1, record 1: the Avro file is cut short"},
		{job, file[:20], "cannot read file1: the Avro header is damaged"},
		{append(job, "FORMAT=avro"), `{"k":1}`, "no Avro container file"},
		{protobuf, `{"k":1}`, "it is JSON Lines"},
		{protobuf, "\x05\x0a", "file1, record 1: the file ends inside a message"},
		{protobuf, "\xff\xff\xff\xff\x01", "over the limit"},
		{protobuf, "\x02\x08\x01", "no record in it is readable as protobuf"},
	} {
		testbed.Mentions(t, fmt.Sprint(runWith(t, c.settings, text(c.file)).err), c.says)
	}
}

func TestADeadLetterSaysWhichEventOfItsLineItIs(t *testing.T) {
	o := runWith(t, []string{"QUERY=SELECT e.k FROM s, UNNEST(batch) AS e", "TIME=e.t"}, text("{}\n"+`{"batch":[{"t":1},{"k":2}]}`))
	testbed.Mentions(t, o.letters.String(), `"origin":{"file":"file1","line":2,"event":2},"record":"{\"k\":2}"}`)
	testbed.Mentions(t, o.log.String(), "file1:2, event 2")
}
