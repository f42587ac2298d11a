package slab

import "testing"

func TestFieldsStartAtZeroAndKeepApart(t *testing.T) {
	const slots = 7 * pageLen
	var tuples Tuples
	small := AddField[byte](&tuples)
	wide := AddField[[2]int64](&tuples)
	last := AddField[[3]uint16](&tuples)

	var pointers []*[2]int64
	for slot := range uint32(slots) {
		tuples.Grow(slot + 1)
		tuples.Prefetch(slot)
		if *small.At(slot) != 0 || *wide.At(slot) != [2]int64{} || *last.At(slot) != [3]uint16{} {
			t.Fatalf("slot %d does not start as zeros", slot)
		}
		*small.At(slot) = byte(slot)
		*wide.At(slot) = [2]int64{-1, -int64(slot)}
		*last.At(slot) = [3]uint16{1, 2, uint16(slot)}
		pointers = append(pointers, wide.At(slot))
	}

	for slot := range uint32(slots) {
		isIntact := *small.At(slot) == byte(slot) && *last.At(slot) == [3]uint16{1, 2, uint16(slot)}
		if !isIntact || wide.At(slot) != pointers[slot] || *wide.At(slot) != [2]int64{-1, -int64(slot)} {
			t.Fatalf("slot %d has moved or changed", slot)
		}
	}
}

func TestLargeTuplesTakeNoMoreThanTheirFields(t *testing.T) {
	var tuples Tuples
	AddField[[52]byte](&tuples)
	tuples.Grow(10 * pageLen)
	before := tuples.Bytes()
	tuples.Grow(30 * pageLen)
	if added := tuples.Bytes() - before; added != 20*pageLen*52 {
		t.Errorf("twenty pages of 52-byte tuples take %d bytes", added)
	}
}

func TestTuplesWithNoFieldTakeNothing(t *testing.T) {
	var tuples Tuples
	tuples.Grow(pageLen)
	tuples.Prefetch(1)
	if tuples.Bytes() != 0 {
		t.Errorf("they take %d bytes", tuples.Bytes())
	}
}

func TestAddFieldRefusesWhatWouldCorruptMemory(t *testing.T) {
	for name, add := range map[string]func(*Tuples){
		"a pointer":       func(tuples *Tuples) { AddField[*int](tuples) },
		"a nested string": func(tuples *Tuples) { AddField[struct{ Texts [2]string }](tuples) },
		"an empty struct": func(tuples *Tuples) { AddField[struct{}](tuples) },
		"a field after Grow": func(tuples *Tuples) {
			AddField[int](tuples).Grow(1)
			AddField[int](tuples)
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it was added")
				}
			}()
			add(new(Tuples))
		})
	}
}
