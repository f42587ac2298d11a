package operator

import "github.com/sessionizer/sessionizer/internal/data/slab"

// PutKey puts a slot's stored key in Keys, and if it can in the slot's tuple. The Table must be from NewTableOf.
func (t *Table) PutKey(slot uint32, storedKey string) slab.Ref {
	return t.Keys.PutInTuple(t.tuples, slot, storedKey)
}

// KeyIn is Keys.Get for a slot's stored key. It is faster where the key is in the slot's tuple.
func (t *Table) KeyIn(slot uint32, key slab.Ref) string {
	if t.tuples.IsRoomOf(slot, key) {
		return t.tuples.InRoom(slot)
	}
	return t.Keys.Get(key)
}

// DetachKey returns the Ref that replaces that of a key which outlives its slot. It moves the key out of the tuple,
// for the sake of the slot's next key. It does not while windows only close, since that would take more memory.
func (t *Table) DetachKey(key slab.Ref) slab.Ref {
	if !t.Keys.IsInTuple(key) {
		return key
	}
	storedKey := t.Keys.Get(key)
	slotsAreInDemand := t.pool.InUse() >= int(t.Slots-t.Slots/16)
	if !slotsAreInDemand && !t.Keys.HasFreeBlock(storedKey) {
		return key
	}
	moved := t.Keys.Put(storedKey)
	t.Keys.Free(key)
	return moved
}
