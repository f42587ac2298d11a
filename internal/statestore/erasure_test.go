package statestore_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore"
)

func TestAPurgeIsOwedUntilABaseAfterTheErasureIsTrimmedTo(t *testing.T) {
	chain := statestore.NewChain("group", partition, 0)
	chain.Trimmed()
	source := &fakeSource{}
	freeze := func(erased ...bool) {
		for _, each := range erased {
			chain.Freeze(source, statestore.Cut{})
			chain.NoteErasure(each)
		}
	}
	expect := func(when string, holds, owes bool) {
		t.Helper()
		if chain.HoldsErased() != holds || chain.OwesPurge() != owes {
			t.Errorf("%s: holds is %t, and owes is %t", when, chain.HoldsErased(), chain.OwesPurge())
		}
	}

	freeze(false)
	expect("at first", false, false)

	chain.Rebase()
	freeze(true, false, false)
	chain.Trimmed()
	expect("after a base that begins with the erasure", true, true)

	chain.Rebase()
	freeze(false, false)
	expect("during the next base", true, true)
	freeze(false, false)
	expect("before the trim", false, true)
	if stored, err := statestore.ParsePointer(chain.Pointer().String()); err != nil || stored.Erased != 2 {
		t.Errorf("the pointer is %+v, %v", stored, err)
	}

	chain.Trimmed()
	expect("after the trim", false, false)
	freeze(false)
	if erased := chain.Pointer().Erased; erased != 0 {
		t.Errorf("the pointer still names checkpoint %d", erased)
	}
}
