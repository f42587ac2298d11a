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

	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

var marker = []byte("0123456789abcdef")

func headerOf(schema, codec string) []byte {
	return datum([]byte(Magic), 2, "avro.schema", schema, "avro.codec", codec, 0, marker)
}

func blockOf(count int, data []byte) []byte { return datum(count, string(data), marker) }

// eachRecord yields the records of a container file. It returns nil at the end of a valid file.
func eachRecord(file []byte, yield func(s *Schema, data []byte)) error {
	c, err := OpenContainer(bufio.NewReader(bytes.NewReader(file)))
	if err != nil {
		return err
	}
	for {
		err := c.Read(2, func(data []byte) { yield(c.Schema, data) })
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func readFile(file []byte) (texts []string, err error) {
	err = eachRecord(file, func(s *Schema, record []byte) { texts = append(texts, codec.Show(s, record, "value")) })
	return texts, err
}

// sampleFiles has the strings a to e in blocks of three, in each codec that the library writes.
func sampleFiles(t testing.TB) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	for name, codec := range map[string]ocf.Codec{
		"null":      nil,
		"deflate":   ocf.DeflateCodec(flate.BestSpeed),
		"snappy":    ocf.SnappyCodec(),
		"zstandard": ocf.MustZstdCodec(nil, nil),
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

func TestEveryCodecAndLayoutOfAContainerIsRead(t *testing.T) {
	all := sampleFiles(t)
	records := datum("a", "b", "c", "d", "e")
	const bzipped = "QlpoOTFBWSZTWbgVNOYAAABBABAAPgAgACIYaDAByh/YXckU4UJC4FTTmA=="
	compressed, err := base64.StdEncoding.DecodeString(bzipped)
	if err != nil {
		t.Fatal(err)
	}
	all["bzip2"] = datum(headerOf(`"string"`, "bzip2"), blockOf(5, compressed))
	all["empty blocks"] = datum(headerOf(`"string"`, "null"), blockOf(0, nil), blockOf(5, records), blockOf(0, nil))
	all["a sized header"] = datum([]byte(Magic), -1, 21, "avro.schema", `"string"`, 0, marker, blockOf(5, records))
	for name, file := range all {
		if got, err := readFile(file); err != nil || !slices.Equal(got, letters) {
			t.Errorf("%s gave %v, %v", name, got, err)
		}
	}
}

func TestRecordsOfNoBytesAreNotTombstones(t *testing.T) {
	for name, data := range map[string][]byte{
		"null":      nil,
		"deflate":   {3, 0},
		"snappy":    {0, 0, 0, 0, 0},
		"zstandard": nil,
	} {
		got, err := readFile(datum(headerOf(`"null"`, name), blockOf(3, data)))
		if err != nil || strings.Join(got, " ") != "null null null" {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

func TestATruncatedContainerGivesItsWholeBlocks(t *testing.T) {
	for name, file := range sampleFiles(t) {
		for size := range file {
			blocks := max(0, bytes.Count(file[:size], marker)-1)
			wantErr := errCutShort
			if bytes.HasSuffix(file[:size], marker) {
				wantErr = nil
			}

			got, err := readFile(file[:size])
			if !slices.Equal(got, letters[:3*blocks]) || !errors.Is(err, wantErr) {
				t.Errorf("the first %d bytes in %s gave %v, %v", size, name, got, err)
			}
		}
	}
}

func TestADamagedContainerFailsInLittleMemory(t *testing.T) {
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
		// This block claims 240 MiB.
		{in("zstandard", []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x0f\x09\x00\x00a")), "cannot be decompressed"},
		// This block has a wrong checksum.
		{in("snappy", []byte("\x02\x04\x02a\x00\x00\x00\x00")), "cannot be decompressed"},
		// This block claims 240 MiB.
		{in("snappy", []byte("\x80\x80\x80\x78\x00a\x00\x00\x00\x00")), "cannot be decompressed"},
	} {
		var err error
		size := formattest.AllocatedBytes(func() { _, err = readFile(c.file) })
		if err == nil || !strings.Contains(err.Error(), c.want) || size > 32<<20 {
			t.Errorf("%.120q took %d bytes and gave %v, want %q", c.file, size, err, c.want)
		}
	}
}
