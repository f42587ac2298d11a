package windowfn

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// Load measures some rows.
type Load struct {
	Rows  int
	Bytes int // of their text
}

func (l *Load) add(bytes int) {
	l.Rows++
	l.Bytes += bytes
}

func (l *Load) remove(bytes int) {
	l.Rows--
	l.Bytes -= bytes
}

func (l Load) reaches(limit Load) bool { return l.Rows >= limit.Rows || l.Bytes >= limit.Bytes }

func (l Load) isWithinHalfOf(limit Load) bool {
	return l.Rows <= limit.Rows/2 && l.Bytes <= limit.Bytes/2
}

// waitingLimit bounds the rows of one key that wait for a watermark which stands still. While the watermark
// moves, a key's rows leave again in time, so a busy key loses none.
//
// Nothing is counted until all keys together reach the limit. The buffer's rows are then
// counted in cells, by the hashes of their keys. Only a cell that reaches the limit has its
// keys counted one by one. Each sort of counting stops at half the limit, so that the
// scans that start it are amortized. Those counts follow from the rows, so no checkpoint has them.
type waitingLimit struct {
	max Load // zero for no limit

	// stalled has the rows of all keys that have come under the watermark stalledAt, up to the limit.
	stalled   Load
	stalledAt int64
	// A watermark also pauses while its delay grows. So a row that is a second later than newest, and at most
	// maxDelay ahead of the watermark, counts as a move too.
	newest, maxDelay int64

	cells []Load                      // nil unless the buffer's rows are being counted
	byKey map[uint32]map[string]*Load // by cell, and then by encoded key

	// unpassed serves rows that skip the buffer. It has the partitions that have reached the limit, by slot.
	unpassed map[uint32]*unpassedRows
}

func newWaitingLimit(options Options) waitingLimit {
	return waitingLimit{
		max:      options.MaxWaiting,
		maxDelay: options.MaxDelay.Microseconds(),
		unpassed: map[uint32]*unpassedRows{},
	}
}

const limitCells = 1 << 12

func cellOf(encodedKey string) uint32 { return slab.Hash(encodedKey) % limitCells }

func (l *waitingLimit) heapBytes() int {
	bytes := slab.SliceBytes(l.cells)
	for _, unpassed := range l.unpassed {
		bytes += unpassed.times.Bytes()
	}
	return bytes
}

// admit reports whether a row's key is below the limit, or the watermark has moved lately. If so, the caller must
// keep the row.
func (o *Operator) admit(row reorder.Row) bool {
	l := &o.limit
	if l.max == (Load{}) {
		return true
	}

	l.followTime(o.Watermark(), row.Time)
	standsStill := l.stalled.reaches(l.max)
	if !standsStill {
		l.stalled.add(textBytes(row))
	}

	switch {
	case o.skipsBuffer():
		return !standsStill || o.admitToPartition(row)
	case l.cells == nil && (!standsStill || !o.bufferLoad().reaches(l.max)):
		return true
	}
	return o.admitToBuffer(row, standsStill)
}

func (l *waitingLimit) followTime(watermark, rowTime int64) {
	isExpected := l.maxDelay > 0 && rowTime <= operator.Shift(watermark, l.maxDelay)
	if watermark != l.stalledAt || isExpected && rowTime-timetext.Second >= l.newest {
		l.stalled = Load{}
		l.stalledAt = watermark
		l.newest = rowTime
	}
}

func (l *waitingLimit) appendStall(dst []byte) []byte {
	dst = binary.AppendVarint(dst, l.stalledAt)
	dst = binary.AppendVarint(dst, l.newest)
	dst = binary.AppendUvarint(dst, uint64(l.stalled.Rows))
	return binary.AppendUvarint(dst, uint64(l.stalled.Bytes))
}

func (l *waitingLimit) readStall(r *wire.Reader) {
	l.stalledAt = r.Varint()
	l.newest = r.Varint()
	l.stalled.Rows = int(min(r.Uvarint(), math.MaxInt32))
	l.stalled.Bytes = int(min(r.Uvarint(), math.MaxInt32))
}

// bufferLoad is no less than the load of all keys in the buffer.
func (o *Operator) bufferLoad() Load {
	return Load{Rows: o.waiting.Len(), Bytes: o.waiting.RowBytes()}
}

func (o *Operator) keyOfRow(row reorder.Row) string {
	return o.layout.EncodedKey(operator.StoredKey(row))
}

func textBytes(row reorder.Row) (bytes int) {
	for i := range row.Columns {
		bytes += len(row.Columns[i].Text(row.Index))
	}
	return bytes
}

func (o *Operator) admitToBuffer(row reorder.Row, standsStill bool) bool {
	l := &o.limit
	if l.cells == nil {
		l.cells = make([]Load, limitCells)
		l.byKey = map[uint32]map[string]*Load{}
		for waiting := range o.waiting.Rows {
			l.cells[cellOf(o.keyOfRow(waiting))].add(textBytes(waiting))
		}
	}

	encodedKey := o.keyOfRow(row)
	cell := cellOf(encodedKey)
	bytes := textBytes(row)
	if l.byKey[cell] == nil && l.cells[cell].reaches(l.max) {
		l.byKey[cell] = o.countKeysOf(cell)
	}
	if loads := l.byKey[cell]; loads != nil {
		load := loadOf(loads, encodedKey)
		if standsStill && load.reaches(l.max) {
			return false
		}
		load.add(bytes)
	}
	l.cells[cell].add(bytes)
	return true
}

// countKeysOf counts the buffer's rows for each key of a cell.
func (o *Operator) countKeysOf(cell uint32) map[string]*Load {
	loads := map[string]*Load{}
	for row := range o.waiting.Rows {
		if encodedKey := o.keyOfRow(row); cellOf(encodedKey) == cell {
			loadOf(loads, encodedKey).add(textBytes(row))
		}
	}
	return loads
}

// loadOf returns a key's load, which it adds if there is none. The map keeps its own copy of the key.
func loadOf(loads map[string]*Load, encodedKey string) *Load {
	load := loads[encodedKey]
	if load == nil {
		load = &Load{}
		loads[strings.Clone(encodedKey)] = load
	}
	return load
}

// uncount follows each row that leaves the buffer.
func (o *Operator) uncount(row reorder.Row) {
	l := &o.limit
	if l.cells == nil {
		return
	}
	if o.bufferLoad().isWithinHalfOf(l.max) {
		l.cells = nil
		l.byKey = nil
		return
	}

	encodedKey := o.keyOfRow(row)
	cell := cellOf(encodedKey)
	bytes := textBytes(row)
	l.cells[cell].remove(bytes)
	loads := l.byKey[cell]
	if loads == nil {
		return
	}

	load := loads[encodedKey]
	load.remove(bytes)
	if load.Rows == 0 {
		delete(loads, encodedKey)
	}
	if l.cells[cell].isWithinHalfOf(l.max) {
		delete(l.byKey, cell)
	}
}

// admitToPartition is admit for a row that skips the buffer. It counts the rows of the
// row's first window. A Top-N needs no limit, since it keeps only its candidates.
func (o *Operator) admitToPartition(row reorder.Row) bool {
	l := &o.limit
	all := Load{Rows: o.pending, Bytes: o.partitionBytes}
	if !all.reaches(l.max) || o.over.Top.Limit > 0 {
		return true
	}

	span := o.fixed.First(row.Time, row.Columns, row.Index)
	o.buffer = append(span.AppendPrefix(o.buffer[:0]), operator.StoredKey(row)...)
	slot := o.find(value.Borrow(o.buffer))
	rows := &o.partitions.At(slot).rows
	if held := (Load{Rows: rows.end, Bytes: len(rows.text)}); !held.reaches(l.max) {
		return true
	}

	unpassed := l.unpassed[slot]
	if unpassed == nil {
		unpassed = &unpassedRows{}
		l.unpassed[slot] = unpassed
	}
	unpassed.catchUp(rows, o.Watermark())
	return !unpassed.load.reaches(l.max)
}

// unpassedRows follows which of a partition's rows the watermark has yet to pass.
type unpassedRows struct {
	times slab.Heap // the slot of a timer is its row's number
	load  Load
	seen  int // counts the partition's rows that have been looked at
}

// catchUp takes in a partition's new rows, and a watermark that has not gone back.
func (u *unpassedRows) catchUp(rows *rowLog, watermark int64) {
	for ; u.seen < rows.end; u.seen++ {
		if t := rows.time(u.seen); t >= watermark {
			u.times.Push(slab.Timer{Due: t, Slot: uint32(u.seen)})
			u.load.add(len(rows.textOf(u.seen)))
		}
	}
	for u.times.Earliest() < watermark {
		u.load.remove(len(rows.textOf(int(u.times.Pop().Slot))))
	}
}
