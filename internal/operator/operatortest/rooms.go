package operatortest

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// GiveRooms makes a new Table keep long keys in its tuples, as only a large one does otherwise. It uses up the slots
// from whose keys the Table learns how much room to leave.
func GiveRooms(t *operator.Table) {
	t.EndSlots() // so that no restore takes the slots back
	key := strings.Repeat("k", 30)
	for isInTuple := false; !isInTuple; {
		ref := t.PutKey(t.Allocate(), key)
		isInTuple = t.Keys.IsInTuple(ref)
		t.Keys.Free(ref)
	}
}
