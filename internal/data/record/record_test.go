package record_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

func TestAnOriginNamesWhatIsKnown(t *testing.T) {
	for want, r := range map[string]record.Record{
		"clicks/3, offset 0":           {},
		"clicks/3, offset 12, event 2": {Offset: 12, Event: 2},
		"clicks/3":                     {Offset: record.NoOffset},
	} {
		if got := r.Origin(record.Partition{Topic: "clicks", Number: 3}); got != want {
			t.Errorf("the origin is %q, want %q", got, want)
		}
	}
}

func TestPartitionsSortByTopicAndThenByNumber(t *testing.T) {
	want := append(record.Topic{Name: "a", Partitions: 11}.AllPartitions(), record.Partition{Topic: "b"})
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, record.Partition.Compare)
	if !slices.Equal(got, want) || got[10].Number != 10 {
		t.Errorf("the order is %v", got)
	}
}

func TestASliceIsARunOverHoles(t *testing.T) {
	run := &record.Slice{}
	for _, offset := range []int64{2, 5, 6, 12} {
		run.Records = append(run.Records, record.Record{Offset: offset, Key: []byte("k"), Value: []byte("{}")})
	}
	if !run.Truncate(12) || run.Truncate(12) || run.Len() != 3 || run.Bytes() != 9 {
		t.Fatalf("below offset 12 there are %d records of %d bytes", run.Len(), run.Bytes())
	}
	run.DropBefore(3)
	records, next, _ := run.Peek(1)
	if len(records) != 1 || records[0].Offset != 5 || next != 6 {
		t.Errorf("from offset 3 the run gives %+v, up to %d", records, next)
	}
}

func TestACursorIsStoredUnlessItIsZero(t *testing.T) {
	if section := new(record.Cursor).AppendSection(nil); len(section) > 0 {
		t.Errorf("the zero cursor is stored as %x", section)
	}

	cursor := record.Cursor{Ahead: 7, Events: 2, Offset: 300, Next: []int{1, 0}}
	content := wire.NewReader(cursor.AppendSection(nil)).SectionOf(wire.EventCursor)
	if string(content) != "\x07\x02\xac\x02\x01\x00" {
		t.Errorf("the cursor is stored as %x", content)
	}
	var restored record.Cursor
	if err := restored.Restore(content); err != nil || !reflect.DeepEqual(restored, cursor) {
		t.Errorf("the cursor comes back as %+v, %v", restored, err)
	}
	if restored.Restore(content[:3]) == nil {
		t.Error("a cursor that is cut off was accepted")
	}
}

func TestPositionsNeverGoBackAfterARewind(t *testing.T) {
	for to, wantAhead := range map[int64]int64{0: 17, 10: 7, 20: 7} {
		cursor := record.Cursor{Ahead: 7, Events: 2, Offset: 10, Next: []int{1}}
		cursor.Rewind(10, to)
		if !reflect.DeepEqual(cursor, record.Cursor{Ahead: wantAhead}) {
			t.Errorf("from offset 10 to %d, the cursor is %+v", to, cursor)
		}
	}
}

func TestAnExcerptEndsBetweenCharacters(t *testing.T) {
	if got := record.Excerpt(value.String(strings.Repeat("é", 1000))); got != `"`+strings.Repeat("é", 39) {
		t.Errorf("the excerpt is %s", got)
	}
}
