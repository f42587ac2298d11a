package exchange

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Release 6763c9c wrote this record of version 2. The fixtures of package engine have version 1.
const markedFixture = "testdata/v2-marked.record"

// blocksFixture is a record of version 3 that has the fixtureRows.
const blocksFixture = "testdata/v3-blocks.record"

var writesFixture = flag.Bool("new-fixture", false, "write "+blocksFixture)

var (
	markedShape  = Shape{Sources: 1, Partitions: 1, RecordBytes: 1 << 20, Columns: []string{"value n"}}
	markedTime   = Time{Watermark: 2, EventWatermark: 1}
	markedValues = []value.Marked{
		{Value: value.String("x")},
		{Value: value.Int(7), Marks: value.Capped},
		{Marks: value.Lacking},
		{Value: value.Int(8)},
	}
)

// storedRow is the columns of a row of markedShape.
type storedRow [fixedColumns + 1]value.Marked

func rowsOf(values []value.Marked) (rows []storedRow) {
	for i, v := range values {
		rows = append(rows, storedRow{{Value: value.Time(int64(i))}, {Value: value.Int(int64(i))}, v})
	}
	return rows
}

// fixtureRows returns the rows of several blocks. They have each width and deltas, marks, notes and an erasure.
func fixtureRows() (blocks [][]storedRow) {
	for _, step := range []int64{0, 3, 1 << 10, 1 << 20, 1 << 40} {
		var values []value.Marked
		for i := range int64(16) {
			values = append(values, value.Marked{Value: value.Int(i*i%7*step - 5)})
		}
		blocks = append(blocks, rowsOf(values))
	}
	noted := rowsOf([]value.Marked{{Value: value.FromUTF8("a\xff")}, {Value: value.FromJSONNumber("1.50")}})
	noted[0][timeColumn].Text = "\x01\x02"
	noted[0][originColumn].Text = "\x02\x00\x02x"
	erasure := storedRow{{Value: value.Value{Kind: value.KindTime, Bits: math.MinInt64}}, {Value: value.String("a")}}
	return append(blocks, rowsOf(markedValues), noted, []storedRow{erasure})
}

// encodeBlocks returns a record of markedShape with a block for each list of rows.
func encodeBlocks(blocks ...[]storedRow) []byte {
	var parcel Parcel
	for _, rows := range blocks {
		staged := parcel.open(&markedShape)
		for _, row := range rows {
			staged.partitions = append(staged.partitions, 0)
			for i, v := range row {
				staged.batch[i].AppendMarked(v)
			}
		}
		parcel.encode(&markedShape)
	}
	return NewPacker(markedShape).Pack([]Parcel{parcel}, markedTime)[0].Value
}

// readRows returns the rows of a record of markedShape, and the time after it.
func readRows(encoded []byte) (all []storedRow, reached Time, err error) {
	inbox := NewInbox(markedShape)
	for finished := false; !finished; {
		rows, err := inbox.Next(encoded, 20)
		if err != nil {
			return nil, Time{}, err
		}
		for row := range rows.Times {
			var read storedRow
			for i, c := range slices.Concat(rows.fixedColumns, rows.Columns) {
				read[i] = value.Marked{Value: c.At(row).Clone(), Marks: c.Marks(row)}
			}
			all = append(all, read)
		}
		finished = inbox.Advance(len(rows.Times))
	}
	return all, inbox.Time(), nil
}

func expectRows(t *testing.T, encoded []byte, version byte, want []storedRow) {
	t.Helper()
	got, reached, err := readRows(encoded)
	if err != nil || encoded[0] != version || reached != markedTime || !slices.Equal(got, want) {
		t.Errorf("a record of version %d gave %#v at %v, and the error %v", encoded[0], got, reached, err)
	}
}

func readFile(t testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// resealed returns a copy of a record, with the checksum that its content should have.
func resealed(encoded []byte) []byte {
	if len(encoded) < recordHeadBytes {
		return encoded
	}
	return withChecksum(slices.Clone(encoded))
}

func TestStoredRecordsAreStillRead(t *testing.T) {
	if *writesFixture {
		if err := os.WriteFile(blocksFixture, encodeBlocks(fixtureRows()...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expectRows(t, readFile(t, markedFixture), ipcVersion, rowsOf(markedValues))
	expectRows(t, readFile(t, blocksFixture), recordVersion, slices.Concat(fixtureRows()...))
}

func TestAnOldReceiverGetsWhatItsOwnReleaseWouldWrite(t *testing.T) {
	if !bytes.Equal(downgrade(encodeBlocks(rowsOf(markedValues)), markedShape), readFile(t, markedFixture)) {
		t.Error("the record differs from the fixture")
	}
	expectRows(t, downgrade(encode([]sourceTime{{Time: markedTime}}, nil, nil), markedShape), ipcVersion, nil)
}

func TestRowsThatVersion2CannotHoldStayInVersion3(t *testing.T) {
	for _, rows := range [][]storedRow{
		rowsOf([]value.Marked{{Value: value.Value{Kind: value.KindElapsed}}}),
		rowsOf([]value.Marked{{Value: value.FromUTF8("\xff")}}),
		rowsOf([]value.Marked{{Value: value.Value{Kind: value.KindTime, Text: "local"}}}),
		{{{Value: value.Time(1)}, {Value: value.String("an erasure")}}},
	} {
		expectRows(t, downgrade(encodeBlocks(rows), markedShape), recordVersion, rows)
	}
}

func TestARecordThatIsNotOursIsRefused(t *testing.T) {
	good := encodeBlocks(rowsOf(markedValues))
	old := readFile(t, markedFixture)
	changed := func(encoded []byte, index int, to byte) []byte {
		encoded = slices.Clone(encoded)
		encoded[index] = to
		return withChecksum(encoded)
	}
	oldTags := bytes.LastIndex(old, []byte{markedValues[0].Tag(), markedValues[1].Tag(), markedValues[2].Tag()})
	name := bytes.Index(good, []byte("value n"))
	lengths := bytes.LastIndex(good, []byte("\x01\x00\x00\x00x"))

	for i, c := range []struct {
		encoded []byte
		want    string
	}{
		{nil, "checksum"},
		{good[:len(good)-1], "checksum"},
		{changed(good, 0, 4), "format version 4"},
		{changed(good, recordHeadBytes+1, 1), "partition number 2, and there are 1"},
		{changed(good, name, 'V'), `lacks the column "value n"`},
		{changed(good, name+len("value n"), 0), "malformed"},
		{changed(good, lengths, 0), "malformed"},
		{changed(good, lengths, 2), "malformed"},
		{encodeBlocks(rowsOf([]value.Marked{{Value: value.Value{Kind: value.LastKind + 1}}})), "malformed"},
		{resealed(good[:len(good)-1]), "malformed"},
		{changed(old, oldTags, byte(value.LastKind)+1), "malformed"},
		{resealed(old[:40]), "malformed"},
	} {
		if _, _, err := readRows(c.encoded); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d gave %v, want %q", i, err, c.want)
		}
	}
}

// A block is checked only when its turn comes, and the rows before it may have been committed by then.
func TestAMalformedBlockStopsEveryReadAtItsFirstRow(t *testing.T) {
	good := rowsOf(markedValues)
	bad := rowsOf([]value.Marked{{Value: value.Value{Kind: value.LastKind + 1}}})
	encoded := encodeBlocks(good, bad, good)

	inbox := NewInbox(markedShape)
	rows, err := inbox.Next(encoded, len(good))
	if err != nil || len(rows.Times) != len(good) || inbox.Advance(len(good)) {
		t.Fatalf("the first block gave %d rows, and the error %v", len(rows.Times), err)
	}
	before := inbox.Append(nil)

	for attempt := range 4 {
		if rows, err := inbox.Next(encoded, 20); !errors.Is(err, errMalformed) || len(rows.Times) > 0 {
			t.Errorf("attempt %d gave %d rows, and the error %v", attempt, len(rows.Times), err)
		}
		checkpoint := inbox.Append(nil)
		if !bytes.Equal(checkpoint, before) || inbox.Time() != NoTime {
			t.Errorf("attempt %d has moved the Inbox on", attempt)
		}
		if attempt == 1 {
			inbox = NewInbox(markedShape)
			if err := inbox.Restore(checkpoint); err != nil {
				t.Fatal(err)
			}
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
		rows.AppendErasures(nil)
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
func TestNoChangedByteBringsTheReaderDown(t *testing.T) {
	for _, good := range [][]byte{readFile(t, markedFixture), readFile(t, blocksFixture)} {
		for i := range good {
			for _, flipped := range []byte{0x01, 0x10, 0x7f, 0xff} {
				encoded := slices.Clone(good)
				encoded[i] ^= flipped
				readWhole(withChecksum(encoded))
			}
		}
	}
}

// FuzzInbox gives each record a true checksum, so that the rest of the reader gets to see it.
func FuzzInbox(f *testing.F) {
	f.Add(readFile(f, markedFixture))
	f.Add(readFile(f, blocksFixture))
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
	f.Fuzz(func(_ *testing.T, encoded []byte) { readWhole(resealed(encoded)) })
}
