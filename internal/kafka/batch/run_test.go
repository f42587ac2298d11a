package batch

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

func TestARunHidesMarkersButMovesPastThem(t *testing.T) {
	var run Run
	run.Append(record.Record{Offset: 2, Value: []byte("ab")})
	run.Append(record.Record{Offset: 5, Value: []byte("c")})
	run.AppendMarker(6)
	run.Append(record.Record{Offset: 7, Value: []byte("d")})
	run.AppendMarker(8)
	if run.Truncate(9) || run.Len() != 4 || run.Bytes() != 4 {
		t.Fatalf("up to offset 9 there are %d records of %d bytes", run.Len(), run.Bytes())
	}

	records, next, _ := run.Peek(2)
	if len(records) != 2 || next != 6 {
		t.Fatalf("the first two are %+v, up to offset %d", records, next)
	}
	run.DropBefore(next)
	records, next, _ = run.Peek(2)
	if len(records) != 1 || next != 9 || run.Bytes() != 1 {
		t.Errorf("the rest is %+v, up to offset %d", records, next)
	}

	if !run.Truncate(8) || run.Len() != 1 || !run.Truncate(7) || run.Len() != 0 || run.Bytes() != 0 {
		t.Errorf("before offset 7 there are %d records of %d bytes", run.Len(), run.Bytes())
	}
}

func TestAPooledSliceIsLargeEnoughAndNotMuchLarger(t *testing.T) {
	pool := slicePool[byte]{maxCap: 1 << 20}
	for n := range 5000 {
		s := pool.get(n)
		if cap(s) < n || cap(s) > n+n/2 {
			t.Fatalf("a slice for %d has room for %d", n, cap(s))
		}
		pool.put(s)
	}
}
