package avro

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

var marker = []byte("0123456789abcdef")

func headerOf(schema, codec string) []byte {
	return datum([]byte(Magic), 2, "avro.schema", schema, "avro.codec", codec, 0, marker)
}

func blockOf(count int, data []byte) []byte { return datum(count, string(data), marker) }

// eachRecord returns nil at the end of a sound file.
func eachRecord(file []byte, yield func(s *Schema, record []byte)) error {
	c, err := OpenContainer(bufio.NewReader(bytes.NewReader(file)))
	for err == nil {
		err = c.Read(2, func(record []byte) { yield(c.Schema, record) })
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func readFile(file []byte) (texts []string, err error) {
	err = eachRecord(file, func(s *Schema, record []byte) { texts = append(texts, codec.Show(s, record, "value")) })
	return texts, err
}

// files has the strings a to e in blocks of three, in each codec that the library writes.
func files(t testing.TB) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	for name, codec := range map[string]ocf.Codec{
		"null": nil, "deflate": ocf.DeflateCodec(flate.BestSpeed), "snappy": ocf.SnappyCodec(), "zstandard": ocf.MustZstdCodec(nil, nil),
	} {
		options := []ocf.WriterOpt{ocf.WithBlockCount(3), ocf.WithSyncMarker([16]byte(marker))}
		if codec != nil {
			options = append(options, ocf.WithCodec(codec))
		}
		var file bytes.Buffer
		w, err := ocf.NewWriter(&file, avro.MustParse(`"string"`), options...)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range strings.Fields("a b c d e") {
			err = errors.Join(err, w.Encode(text))
		}
		err = errors.Join(err, w.Close())
		if err != nil {
			t.Fatal(err)
		}
		all[name] = file.Bytes()
	}
	return all
}

var letters = strings.Fields(`"a" "b" "c" "d" "e"`)

func TestContainers(t *testing.T) {
	all := files(t)
	records := datum("a", "b", "c", "d", "e")
	compressed, err := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWbgVNOYAAABBABAAPgAgACIYaDAByh/YXckU4UJC4FTTmA==")
	if err != nil {
		t.Fatal(err)
	}
	all["bzip2"] = datum(headerOf(`"string"`, "bzip2"), blockOf(5, compressed))
	all["empty blocks"] = datum(headerOf(`"string"`, "null"), blockOf(0, nil), blockOf(5, records), blockOf(0, nil))
	all["a header with its size"] = datum([]byte(Magic), -1, 21, "avro.schema", `"string"`, 0, marker, blockOf(5, records))
	for name, file := range all {
		if got, err := readFile(file); err != nil || !slices.Equal(got, letters) {
			t.Errorf("%s gave %v, %v", name, got, err)
		}
	}
}

func TestRecordsOfNoBytesAreNoTombstones(t *testing.T) {
	for codec, data := range map[string][]byte{"null": nil, "deflate": {3, 0}, "snappy": {0, 0, 0, 0, 0}, "zstandard": nil} {
		if got, err := readFile(datum(headerOf(`"null"`, codec), blockOf(3, data))); err != nil || strings.Join(got, " ") != "null null null" {
			t.Errorf("%s gave %q, %v", codec, got, err)
		}
	}
}

func TestTruncatedContainers(t *testing.T) {
	for name, file := range files(t) {
		for size := range file {
			got, err := readFile(file[:size])
			blocks := max(0, bytes.Count(file[:size], marker)-1)
			if whole := bytes.HasSuffix(file[:size], marker); !slices.Equal(got, letters[:3*blocks]) || whole != (err == nil) || !whole && !errors.Is(err, errCutShort) {
				t.Errorf("the first %d bytes in %s gave %v, %v", size, name, got, err)
			}
		}
	}
}

func TestDamagedContainers(t *testing.T) {
	header := headerOf(`"string"`, "null")
	in := func(codec string, data []byte) []byte { return datum(headerOf(`"string"`, codec), blockOf(1, data)) }
	for _, c := range []struct {
		file []byte
		want string
	}{
		{datum([]byte(Magic), 0, marker), "the schema in the Avro header"},
		{datum([]byte(Magic), 1, math.MaxInt64), "the Avro header is damaged"},
		{datum([]byte(Magic), math.MaxInt64, "a", "b"), "cut short"},
		{headerOf(`"string"`, "xz"), `the Avro codec "xz" is not supported`},
		{datum(header, 1, "\x02a", []byte("fedcba9876543210")), "sync marker"},
		{datum(header, blockOf(-1, nil)), "its count"},
		{datum(headerOf(`"null"`, "null"), blockOf(math.MaxInt64, nil)), "its count"},
		{datum(headerOf(doubling(100), "null"), blockOf(1, nil)), "far more values than bytes"},
		{datum(header, 1, math.MaxInt64), "claims 9223372036854775807 bytes"},
		{datum(header, 1, -5, marker), "claims -5 bytes"},
		{datum(header, 1, maxBlockBytes), "cut short"},
		{datum(header, bytes.Repeat([]byte{0xff}, 30)), "too long"},
		{datum(header, blockOf(2, datum("a"))), "does not fit the file's schema"},
		{datum(header, blockOf(1, datum("a", "b"))), "longer than its records"},
		{in("deflate", []byte("junk")), "cannot be decompressed"},
		{in("bzip2", []byte("junk")), "cannot be decompressed"},
		{in("zstandard", []byte("junk")), "cannot be decompressed"},
		{in("zstandard", []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x0f\x09\x00\x00a")), "cannot be decompressed"}, // claims 240 MiB
		{in("snappy", []byte("\x02\x04\x02a\x00\x00\x00\x00")), "cannot be decompressed"},                        // a wrong checksum
		{in("snappy", []byte("\x80\x80\x80\x78\x00a\x00\x00\x00\x00")), "cannot be decompressed"},                // claims 240 MiB
	} {
		var err error
		if size := allocated(func() { _, err = readFile(c.file) }); err == nil || !strings.Contains(err.Error(), c.want) || size > 32<<20 {
			t.Errorf("%.120q took %d bytes and gave %v, want %q", c.file, size, err, c.want)
		}
	}
}
