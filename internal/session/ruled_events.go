package session

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// eventLog is the events that one key holds, as a tree of blocks in an eventStore.
type eventLog struct {
	root  uint32
	count int32
	bytes uint32 // of the events' records; it wraps around only where no limit applies
	// hasOverflowed says that a limit has folded events at which a straggler could still cut.
	hasOverflowed bool
	nextSerial    uint64 // above the serial of every event that the key has held
}

// block holds consecutive events of one key. Most keys have only one.
//
// An event's serial says whether the event starts a block, and gives that block its priority.
// So a restore builds the same trees again, and sums floats in the same order.
type block struct {
	treapNode
	last       order
	records    []byte // in order; see appendRecord
	key        uint32
	savedBelow uint64      // the events with a lower serial have been in a checkpoint
	cache      *blockCache // nil until a search has needed it
	_          [16]byte    // fills two cache lines
}

const (
	meanBlockEvents = 32
	// A free block keeps a buffer of up to this size for the slot's next block.
	maxSpareBytes = 1024
)

// blockPriority returns the priority of the block that starts with an event, or 0 if the event starts no block.
func blockPriority(serial uint64) uint32 {
	if serial < meanBlockEvents {
		return 0
	}
	scrambled := priority(uint32(serial))
	if scrambled%meanBlockEvents != 0 {
		return 0
	}
	return scrambled
}

// eventStore holds the events of all keys, and accumulates them on demand.
type eventStore struct {
	table  *operator.Table // lends the slots of cached accumulators
	blocks slab.Array[block]
	tree   treaps
	pool   slab.Pool

	changed     slab.Bitset // the blocks that have events for the next checkpoint
	count       int         // the events of all keys
	heapBytes   int         // of the blocks' records and caches
	record      []byte      // scratch space
	accumulator eventAccumulator
}

// init prepares a store, which must not move afterwards.
func (s *eventStore) init(table *operator.Table, spec operator.Spec) {
	s.table = table
	s.tree = func(slot uint32) *treapNode { return &s.blocks.At(slot).treapNode }
	s.accumulator = newEventAccumulator(table.Accumulators, spec)
	s.blocks.Grow(1)
}

func (s *eventStore) bytes() int {
	return s.blocks.Bytes() + s.pool.Bytes() + s.changed.Bytes() + s.heapBytes + slab.SliceBytes(s.record)
}

// appendRecord writes an event as a block holds it.
func appendRecord(dst []byte, e *event) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(e.time))
	dst = append(dst, byte(e.flags))
	dst = binary.AppendUvarint(dst, uint64(e.position))
	dst = binary.AppendUvarint(dst, e.serial)
	dst = binary.AppendUvarint(dst, uint64(e.gap))
	dst = wire.AppendString(dst, e.splitValues)
	return wire.AppendString(dst, e.values)
}

// readRecord reads the first of some records into an event, and returns the other records.
func readRecord(records []byte, e *event) []byte {
	e.time = int64(binary.LittleEndian.Uint64(records))
	e.flags = eventFlags(records[8])

	r := wire.NewReader(records[9:])
	e.position = int64(r.Uvarint())
	e.serial = r.Uvarint()
	e.gap = int64(r.Uvarint())
	e.splitValues = value.Borrow(r.Bytes())
	e.values = value.Borrow(r.Bytes())
	return records[len(records)-r.Len():]
}

// seek returns the offset of the block's first record after an order, and the order of the record before that.
func (b *block) seek(o order) (offset int, previous order) {
	if !o.before(b.last) {
		return len(b.records), b.last
	}
	var e event
	for {
		rest := readRecord(b.records[offset:], &e)
		if o.before(e.order) {
			return offset, previous
		}
		offset = len(b.records) - len(rest)
		previous = e.order
	}
}

// insert adds an event to a key's log, and returns the size of its record.
func (s *eventStore) insert(log *eventLog, key uint32, e *event) int {
	s.record = appendRecord(s.record[:0], e)
	log.count++
	log.bytes += uint32(len(s.record))
	log.nextSerial = max(log.nextSerial, e.serial+1)
	s.count++

	slot, next := s.tree.around(log.root, e.order)
	switch {
	case slot == 0 && next != 0 && s.blocks.At(next).priority == 0:
		// Only a key's first block can start with an event that starts no block.
		log.root = s.tree.remove(log.root, next)
		s.splice(next, 0, s.record)
		s.link(log, next, e.order)
	case slot == 0 || blockPriority(e.serial) != 0:
		s.startBlock(log, key, slot, e.order)
	default:
		b := s.blocks.At(slot)
		offset, _ := b.seek(e.order)
		if offset == len(b.records) {
			b.last = e.order
		}
		s.splice(slot, offset, s.record)
		s.tree.invalidate(log.root, slot)
	}
	return len(s.record)
}

// startBlock makes a block of the scratch record, and of the later events of the block before, which may be 0.
func (s *eventStore) startBlock(log *eventLog, key, before uint32, first order) {
	slot := s.pool.Take()
	s.blocks.Grow(slot + 1)
	s.changed.Grow(slot + 1)
	added := s.blocks.At(slot)
	added.key = key
	added.last = first
	s.splice(slot, 0, s.record)

	if b := s.blocks.At(before); before != 0 && first.before(b.last) {
		offset, previous := b.seek(first)
		s.splice(slot, len(added.records), b.records[offset:])
		added.last = b.last
		b.records = b.records[:offset]
		b.last = previous
		b.forgetSummary()
		s.tree.invalidate(log.root, before)
	}
	s.link(log, slot, first)
}

// link puts a block into its key's tree.
func (s *eventStore) link(log *eventLog, slot uint32, first order) {
	b := s.blocks.At(slot)
	b.first = first
	b.priority = blockPriority(first.serial)
	log.root = s.tree.insert(log.root, slot)
}

// splice inserts records into a block.
func (s *eventStore) splice(slot uint32, offset int, records []byte) {
	const leastBytes = 256
	b := s.blocks.At(slot)
	if needed := len(b.records) + len(records); needed > cap(b.records) {
		s.heapBytes -= cap(b.records)
		b.records = slices.Grow(b.records, max(needed, leastBytes)-len(b.records))
		s.heapBytes += cap(b.records)
	}
	if offset == len(b.records) {
		b.records = append(b.records, records...)
	} else {
		b.records = slices.Insert(b.records, offset, records...)
	}
	b.forgetSummary()
	s.changed.Add(slot)
}

// oldest returns the first block of a log, which must not be empty.
func (s *eventStore) oldest(log *eventLog) *block { return s.blocks.At(s.tree.earliest(log.root)) }

// find returns the first event at or after an order. There must be one. The event is valid until the log changes.
func (s *eventStore) find(log *eventLog, from order) (e event) {
	slot, next := s.tree.around(log.root, from)
	if slot == 0 || s.blocks.At(slot).last.before(from) {
		slot = next
	}
	records := readRecord(s.blocks.At(slot).records, &e)
	for e.before(from) {
		records = readRecord(records, &e)
	}
	return e
}

// has reports whether a log has an event with an order.
func (s *eventStore) has(log *eventLog, o order) bool {
	slot, _ := s.tree.around(log.root, o)
	if slot == 0 {
		return false
	}
	_, previous := s.blocks.At(slot).seek(o)
	return previous == o
}

// after returns the order of the event that follows an order. There must be such an event.
func (s *eventStore) after(log *eventLog, o order) order {
	o.serial++
	return s.find(log, o).order
}

// clear removes all the events of a log, without reading them.
func (s *eventStore) clear(log *eventLog) {
	s.freeTree(log.root)
	s.count -= int(log.count)
	log.root = 0
	log.count = 0
	log.bytes = 0
}

func (s *eventStore) freeTree(root uint32) {
	if root == 0 {
		return
	}
	s.freeTree(s.blocks.At(root).left)
	s.freeTree(s.blocks.At(root).right)
	s.free(root)
}

// drop removes the events up to and including an order. Unless visit is nil, it gets each of them in order.
func (s *eventStore) drop(log *eventLog, through order, visit func(*event)) {
	e := &s.accumulator.current
	for log.root != 0 {
		slot := s.tree.earliest(log.root)
		b := s.blocks.At(slot)
		if through.before(b.first) {
			return
		}

		log.root = s.tree.remove(log.root, slot)
		kept := b.records
		for len(kept) > 0 {
			rest := readRecord(kept, e)
			if through.before(e.order) {
				break
			}
			if visit != nil {
				visit(e)
			}
			log.count--
			log.bytes -= uint32(len(kept) - len(rest))
			s.count--
			kept = rest
		}

		if len(kept) == 0 {
			s.free(slot)
			continue
		}
		b.records = b.records[:copy(b.records, kept)]
		b.forgetSummary()
		s.link(log, slot, e.order)
	}
}

// free gives up a block that is in no tree.
func (s *eventStore) free(slot uint32) {
	b := s.blocks.At(slot)
	s.freeCache(b)
	spare := b.records[:0]
	if cap(spare) > maxSpareBytes {
		s.heapBytes -= cap(spare)
		spare = nil
	}
	*b = block{records: spare}
	s.changed.Remove(slot)
	s.pool.Recycle(slot)
}
