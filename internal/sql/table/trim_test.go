package table

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// conditions are the two sorts of a topic's key. The records of these tests have one value for both.
var conditions = []string{"_key", "k"}

// recordsOf returns the records for some keys at one time. They are tombstones if x is empty.
func recordsOf(at int64, from, to int, x string) (records []record.Record) {
	for k := from; k < to; k++ {
		text := ""
		if x != "" {
			text = fmt.Sprintf(`{"k":%d,"x":%s}`, k, x)
		}
		records = append(records, recordAt(at, strconv.Itoa(k), text))
	}
	return records
}

func TestOnlyAnEventThatLostItsVersionIsRejected(t *testing.T) {
	for _, key := range conditions {
		table := newTable("plans", key, "x")
		l := load(t, table, recordsOf(10, 0, 3, "1")...)
		add(t, l, recordsOf(20, 0, 2, "2")...)
		add(t, l, recordsOf(30, 0, 2, "3")...)
		add(t, l, recordsOf(40, 0, 1, "4")...)
		l.Trim(35)

		expect(t, table, "late late 3 4 1 none",
			eventAt(5, `0`), eventAt(29, `0`), eventAt(30, `0`), eventAt(40, `0`), eventAt(5, `2`), eventAt(5, `9`))
		stats := table.Stats()
		if stats.Versions != 4 || stats.Rows != 3 || stats.Lookups != 6 || stats.Misses != 1 || stats.Newest != 40 {
			t.Errorf("%s: the statistics are %+v", key, stats)
		}
	}
}

func TestADeletedRowIsRememberedForADay(t *testing.T) {
	for _, key := range conditions {
		table := newTable("plans", key, "x")
		l := load(t, table, recordsOf(10, 0, 10, "1")...)
		add(t, l, recordsOf(20, 0, 10, "")...)
		l.Trim(30)
		add(t, l, recordsOf(50, 0, 1, "2")...)
		expect(t, table, "late none 2", eventAt(10, `0`), eventAt(40, `0`), eventAt(50, `0`))

		l.Trim(21 + keyRetention)
		expect(t, table, "late none 2", eventAt(10, `1`), eventAt(20, `1`), eventAt(50, `0`))
		if stats := table.Stats(); stats.Versions != 1 || l.contents.history.gaps.last != 0 {
			t.Errorf("%s: the statistics are %+v", key, stats)
		}
	}
}

func TestAReplacedLoaderDoesNotComeBackByTrimming(t *testing.T) {
	table := newTable("plans", "_key", "x")
	old := load(t, table, recordAt(1, "a", `{"x":1}`), recordAt(2, "a", `{"x":2}`))
	load(t, table, recordAt(1, "a", `{"x":3}`))
	old.Trim(5)
	expect(t, table, "3", eventAt(5, `"a"`))
}

func TestVersionsThatChangeNothingShareTheirColumns(t *testing.T) {
	table := newTable("plans", "_key", "x")
	l := load(t, table)
	for at := range int64(200) {
		add(t, l, recordAt(at, "a", fmt.Sprintf(`{"x":"%010000d","unread":%d}`, 0, at)))
	}
	if l.Bytes() > 100_000 {
		t.Errorf("one row of 10,000 bytes takes %d", l.Bytes())
	}
}

func TestHistoryIsDroppedWhileItLoads(t *testing.T) {
	for _, key := range conditions {
		for _, horizon := range []int64{beginning, 1000} {
			table := newTable("plans", key, "x")
			l := table.NewLoader(format.Input{}, 0)
			l.Trim(horizon)
			for i := range 100 {
				at := int64(i)
				if horizon == beginning {
					at = record.NoTime // then no event at all sees a version that has been replaced
				}
				add(t, l, recordsOf(at, 0, 100, strconv.Itoa(i))...)
			}
			l.Publish()
			expect(t, table, "99", eventAt(1000, `7`))
			if versions := table.Stats().Versions; versions > 5000 {
				t.Errorf("%s: %d of 10,000 versions are held", key, versions)
			}
		}
	}
}

func TestTheLimitIsMetQuickly(t *testing.T) {
	const limit = 200_000
	records := recordsOf(1, 0, 6*chunkRows, `"`+strings.Repeat("x", 100)+`"`)
	file := newTable("p.jsonl", "k", "x").NewLoader(format.Input{}, limit)
	err := addLines(file, records)
	if tooLarge, ok := errors.AsType[*TooLargeError](err); !ok || tooLarge.Rows > 2*chunkRows {
		t.Errorf("the file's rows give %v", err)
	}

	l := newTable("plans", "k", "x").NewLoader(format.Input{}, limit)
	progress, err := l.AddRecords(record.Partition{}, records)
	tooLarge, ok := errors.AsType[*TooLargeError](err)
	if !ok || progress.Records > 2*chunkRows || *tooLarge != (TooLargeError{"plans", progress.Records, limit}) {
		t.Fatalf("the records give %+v and %v", progress, err)
	}

	l.SetLimit(0)
	add(t, l, records[progress.Records:]...)
	if l.contents.rows != len(records) {
		t.Errorf("with no limit, the table has %d rows", l.contents.rows)
	}
}

func TestDeletedRowsMakeRoomAtTheLimit(t *testing.T) {
	for _, key := range conditions {
		table := newTable("carts", key, "x")
		l := load(t, table)
		l.SetLimit(250_000)
		for i := range 60 {
			add(t, l, recordsOf(int64(i), 100*i, 100*i+100, "1")...)
			add(t, l, recordsOf(int64(i), 100*i-100, 100*i, "")...)
			l.Trim(int64(i))
		}
		expect(t, table, "1 none late", eventAt(60, `5900`), eventAt(60, `0`), eventAt(0, `0`))
	}
}

func TestTheFirstLoadForgetsNoDeletedRowEvenAtTheLimit(t *testing.T) {
	for _, key := range conditions {
		l := newTable("carts", key, "x").NewLoader(format.Input{}, 100_000)
		l.Trim(30)
		_, err := l.AddRecords(record.Partition{}, recordsOf(20, 0, 6*chunkRows, ""))
		if _, isTooLarge := errors.AsType[*TooLargeError](err); !isTooLarge {
			t.Errorf("%s: tombstones that a later partition may need give %v", key, err)
		}
	}
}

func heapBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestBytesAreWhatIsAllocatedAndGivenBack(t *testing.T) {
	const rows = 50_000
	for _, key := range conditions {
		table := newTable("plans", key, "x")
		l := load(t, table, recordsOf(1, 0, chunkRows, "1")...)
		other := heapBytes() - l.Bytes()
		check := func(when string) {
			if held := heapBytes() - other; max(held-l.Bytes(), l.Bytes()-held) > 100_000+held/50 {
				t.Errorf("%s, %s: the table reports %d bytes, and holds %d", key, when, l.Bytes(), held)
			}
		}

		add(t, l, recordsOf(2, 0, rows, `"some text"`)...)
		check("full")
		full := l.Bytes()
		add(t, l, recordsOf(3, 10, rows, "")...)
		l.Trim(2 * keyRetention)
		check("trimmed")
		if table.Stats().Bytes > full/10 {
			t.Errorf("%s: %d of %d bytes are left", key, table.Stats().Bytes, full)
		}
	}
}
