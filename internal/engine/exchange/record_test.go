package exchange

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Release 6763c9c wrote this record of version 2. The fixtures of package engine have versions 1 and 3.
const markedFixture = "testdata/v2-marked.record"

var (
	markedShape  = Shape{Sources: 1, Columns: []string{"value n"}}
	markedTime   = Time{Watermark: 2, EventWatermark: 1}
	markedValues = []value.Marked{
		{Value: value.String("x")},
		{Value: value.Int(7), Marks: value.Capped},
		{Marks: value.Lacking},
		{Value: value.Int(8)},
	}
)

func encodeValues(values []value.Marked) []byte {
	builder := column.NewBuilder(markedShape.allColumns())
	for i, marked := range values {
		builder.Columns[timeColumn].Append(value.Time(int64(i)))
		builder.Columns[originColumn].Append(value.Int(int64(i)))
		builder.Columns[fixedColumns].AppendMarked(marked)
	}
	return encode([]sourceTime{{Time: markedTime}}, builder, 0)
}

func readFile(t testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// withChecksum returns a copy of a record, with the checksum that its content should have.
func withChecksum(encoded []byte) []byte {
	encoded = slices.Clone(encoded)
	if len(encoded) >= recordHeadBytes {
		binary.LittleEndian.PutUint32(encoded[1:], crc32.Checksum(encoded[recordHeadBytes:], castagnoli))
	}
	return encoded
}

func TestARecordWithMarksStillReads(t *testing.T) {
	for _, encoded := range [][]byte{readFile(t, markedFixture), encodeValues(markedValues)} {
		m, err := decode(encoded, markedShape)
		if err != nil {
			t.Fatal(err)
		}
		var got []value.Marked
		for row := range m.rows {
			got = append(got, m.columns[fixedColumns].MarkedAt(row))
		}
		if !slices.Equal(got, markedValues) || m.times[0].Time != markedTime {
			t.Errorf("read %v at %v", got, m.times)
		}
	}
}

func TestOnlyARecordThatVersion2CannotHoldHasVersion3(t *testing.T) {
	elapsed := []value.Marked{{Value: value.Value{Kind: value.KindElapsed}}}
	for i, values := range [][]value.Marked{nil, markedValues[:1], markedValues, elapsed} {
		if version := encodeValues(values)[0]; version != []byte{2, 2, 2, 3}[i] {
			t.Errorf("a record of %v has version %d", values, version)
		}
	}
}

func TestAColumnWithoutMarksIsReadWithoutThem(t *testing.T) {
	m, err := decode(encodeValues(markedValues[:1]), markedShape)
	if err != nil || m.columns[fixedColumns].HasMarks() {
		t.Errorf("read %+v, %v", m, err)
	}
}

func TestARecordThatIsNotOursIsRefused(t *testing.T) {
	good := encodeValues(markedValues)
	changed := func(index int, to byte) []byte {
		encoded := slices.Clone(good)
		encoded[index] = to
		return encoded
	}
	kinds := bytes.LastIndex(good, []byte{markedValues[0].Tag(), markedValues[1].Tag(), markedValues[2].Tag()})

	for _, c := range []struct {
		encoded []byte
		want    string
	}{
		{nil, "checksum"},
		{good[:len(good)-1], "checksum"},
		{changed(0, 5), "format version 5"},
		{withChecksum(changed(recordHeadBytes+1, 1)), "partition number 2, and there are 1"},
		{withChecksum(changed(kinds, byte(value.LastKind)+1)), "malformed"},
		{withChecksum(good[:40]), "malformed"},
	} {
		if _, err := decode(c.encoded, markedShape); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// fuzzShape fits the records of every fixture, since all its columns are optional.
var fuzzShape = Shape{
	Sources:  2,
	Columns:  []string{"key k", "value n"},
	Optional: map[string]value.Marks{"key k": 0, "value n": value.Lacking},
}

// readWhole reads every part of every row of a record, unless the record is refused.
func readWhole(encoded []byte) {
	inbox := NewInbox(fuzzShape)
	for finished := false; !finished; {
		rows, err := inbox.Next(encoded, 7)
		if err != nil {
			return
		}
		for row := range rows.Times {
			rows.Original(row)
			for i := range rows.Columns {
				rows.Columns[i].MarkedAt(row)
			}
		}
		finished = inbox.Advance(len(rows.Times))
	}
}

// The test fails by a panic, or by running out of memory.
func TestNoChangedByteBringsTheReaderDown(*testing.T) {
	good := encodeValues(markedValues)
	for i := range good {
		for _, flipped := range []byte{0x01, 0x10, 0x7f, 0xff} {
			encoded := slices.Clone(good)
			encoded[i] ^= flipped
			readWhole(withChecksum(encoded))
		}
	}
}

// FuzzInbox gives each record a true checksum, so that the rest of the reader gets to see it.
func FuzzInbox(f *testing.F) {
	f.Add(readFile(f, markedFixture))
	paths, _ := filepath.Glob("../testdata/*-shuffle.json")
	for _, path := range paths {
		var fixture struct{ Unread [][][]byte }
		if err := json.Unmarshal(readFile(f, path), &fixture); err != nil {
			f.Fatal(err)
		}
		for _, encoded := range slices.Concat(fixture.Unread...) {
			f.Add(encoded)
		}
	}
	f.Fuzz(func(_ *testing.T, encoded []byte) { readWhole(withChecksum(encoded)) })
}
