package slab

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestArrayElementsStartAtZeroAndNeverMove(t *testing.T) {
	var array Array[uint32]
	var pointers []*uint32
	for slot := range uint32(3 * pageLen) {
		array.Grow(slot + 1)
		if *array.At(slot) != 0 {
			t.Fatalf("slot %d starts as %d", slot, *array.At(slot))
		}
		*array.At(slot) = slot + 1
		pointers = append(pointers, array.At(slot))
	}

	for slot, pointer := range pointers {
		if array.At(uint32(slot)) != pointer {
			t.Fatalf("slot %d has moved", slot)
		}
	}
	if array.Covers(3*pageLen) || array.Bytes() != 3*pageLen*4 {
		t.Errorf("three pages take %d bytes", array.Bytes())
	}
}

func TestBitsetAgreesWithAMap(t *testing.T) {
	const slots = 200
	random := rand.New(rand.NewPCG(1, 0))
	var set Bitset
	set.Grow(slots)
	model := map[uint32]bool{}

	for step := range 10_000 {
		slot := random.Uint32N(slots)
		if set.Has(slot) != model[slot] {
			t.Fatalf("at step %d, Has(%d) is %v", step, slot, set.Has(slot))
		}

		switch n := random.IntN(100); {
		case n < 70:
			if set.Add(slot) == model[slot] {
				t.Fatalf("at step %d, Add(%d) is wrong about the slot's absence", step, slot)
			}
			model[slot] = true
		case n < 98:
			set.Remove(slot)
			delete(model, slot)
		default: // a Drain that stops early keeps the slots that it has not yielded
			for drained := range set.Drain() {
				if want := slices.Min(slices.Collect(maps.Keys(model))); drained != want {
					t.Fatalf("at step %d, Drain yields %d, want %d", step, drained, want)
				}
				delete(model, drained)
				if drained >= slot {
					break
				}
			}
		}
	}
}

func TestPoolReusesSlotsAndNeverGivesOneTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var pool Pool
	pool.Cover(3)
	inUse := []uint32{1, 2}
	peak := len(inUse)

	for step := range 5000 {
		if len(inUse) > 0 && random.IntN(2) == 0 {
			i := random.IntN(len(inUse))
			pool.Recycle(inUse[i])
			inUse = slices.Delete(inUse, i, i+1)
		} else {
			slot := pool.Take()
			if slot == 0 || slices.Contains(inUse, slot) {
				t.Fatalf("at step %d, Take gives slot %d", step, slot)
			}
			inUse = append(inUse, slot)
		}

		peak = max(peak, len(inUse))
		if pool.InUse() != len(inUse) || int(pool.End()) != peak+1 {
			t.Fatalf("at step %d, %d slots are in use below %d", step, pool.InUse(), pool.End())
		}
	}
}

func TestHeapAgreesWithASortedList(t *testing.T) {
	const slots = 64
	random := rand.New(rand.NewPCG(1, 0))
	heap := Heap{TieBreak: func(a, b uint32) bool { return a < b }, Positions: new(Array[uint32])}
	heap.Positions.Grow(slots)
	model := map[uint32]int64{}
	byDue := func(a, b uint32) int { return cmp.Or(cmp.Compare(model[a], model[b]), cmp.Compare(a, b)) }

	for step := range 20_000 {
		timer := Timer{Due: random.Int64N(50), Slot: random.Uint32N(slots)}
		due, isSet := model[timer.Slot]
		if heap.Has(timer.Slot) != isSet {
			t.Fatalf("at step %d, Has(%d) is not %v", step, timer.Slot, isSet)
		}

		switch n := random.IntN(4); {
		case n == 0:
			heap.Cancel(timer.Slot)
			delete(model, timer.Slot)
		case !isSet:
			heap.Push(timer)
			model[timer.Slot] = timer.Due
		case n == 1:
			first := slices.MinFunc(slices.Collect(maps.Keys(model)), byDue)
			want := Timer{Due: model[first], Slot: first}
			earliest := heap.Earliest()
			if got := heap.Pop(); got != want || earliest != want.Due {
				t.Fatalf("at step %d, Earliest is %d and Pop gives %v, want %v", step, earliest, got, want)
			}
			delete(model, first)
		default:
			heap.MoveEarlier(timer)
			model[timer.Slot] = min(due, timer.Due)
		}
	}

	if new(Heap).Earliest() != math.MaxInt64 {
		t.Error("an empty heap has a timer due")
	}
}

func TestIndexAgreesWithAMap(t *testing.T) {
	for name, hash := range map[string]func(string) uint32{
		"random hashes": Hash,
		// These collide, and lie at the end of the table so that probes wrap around.
		"colliding hashes": func(key string) uint32 { return math.MaxUint32 - uint32(key[0]%4)<<28 },
	} {
		random := rand.New(rand.NewPCG(1, 0))
		keyOf := func(slot uint32) string { return strconv.Itoa(int(slot)) }
		index := NewIndex(keyOf)
		model := map[string]uint32{}

		for step := range 20_000 {
			slot := 1 + random.Uint32N(300)
			key := keyOf(slot)
			entry := index.Find(hash(key), key)
			if entry.Slot != model[key] {
				t.Fatalf("with %s, at step %d, %q has slot %d, want %d", name, step, key, entry.Slot, model[key])
			}

			if entry.Slot == 0 {
				index.Add(entry, Entry{Hash: hash(key), Slot: slot})
				model[key] = slot
			} else {
				index.Delete(index.Probe(hash(key), key))
				delete(model, key)
			}
		}
	}
}

func TestRemovingASlotSparesTheKeysNewerSlot(t *testing.T) {
	index := NewIndex(func(uint32) string { return "key" })
	guess := func() uint32 { return index.GuessAll(nil, 1, func(int) string { return "key" })[0] }
	index.Put("key", 1)
	index.Put("key", 2)

	index.Remove(1)
	if got := guess(); got != 2 {
		t.Errorf("the key has slot %d, want 2", got)
	}
	index.Remove(2)
	if got := guess(); got != 0 {
		t.Errorf("the removed key has slot %d", got)
	}
}

func TestTheCheckpointsOfABaseHoldEveryEntryOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var cursor CheckpointCursor
	length := 10
	cursor.MarkSaved(length)

	for range 50 {
		cursor.BeginBase()
		var written []int
		for complete := false; !complete; {
			length += random.IntN(3)
			_, complete = cursor.Sweep(random.IntN(20))
			written = slices.AppendSeq(written, cursor.Drain(length))
		}

		slices.Sort(written)
		for i, entry := range written {
			if entry != i {
				t.Fatalf("the base holds %v", written)
			}
		}
		if len(written) != length || cursor.Saved() != length {
			t.Fatalf("the base holds %d of %d entries, and %d count as saved", len(written), length, cursor.Saved())
		}
		if again := slices.Collect(cursor.Drain(length)); len(again) > 0 {
			t.Fatalf("the next checkpoint repeats %v", again)
		}
	}
}
