package engine_test

import (
	"encoding/hex"
	"reflect"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// storedRemnant is the checkpoint of a retired task, a section on each line. It must stay readable.
const storedRemnant = "07" + "0200000000000000" + "140e" +
	"15" + "0200000000000000" + "0218" +
	"0e" + "0400000000000000" + "05012a01"

func TestARemnantIsStoredWhole(t *testing.T) {
	want := engine.NoRemnant()
	want.Time = exchange.Time{Watermark: 10, EventWatermark: 7}
	want.Flushed = engine.Flushed{Count: 2, LastStart: 12}
	want.Cursor = record.Cursor{Ahead: 5, Events: 1, Offset: 42, Next: []int{1}}
	if written := hex.EncodeToString(want.AppendChanges(nil)); written != storedRemnant {
		t.Errorf("the checkpoint is %s", written)
	}

	checkpoint, err := hex.DecodeString(storedRemnant)
	testbed.Must(t, err)
	got, err := engine.ReadRemnant(checkpoint, operator.NoWatermark)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the remnant is %+v, %v", got, err)
	}
	if _, err := engine.ReadRemnant(checkpoint[:len(checkpoint)-1], operator.NoWatermark); err == nil {
		t.Error("a checkpoint that is cut short was read")
	}
}

func TestASuccessorRenumbersEveryWindowThatMayHaveComeOut(t *testing.T) {
	remnant := engine.NoRemnant()
	if successor := remnant.Successor(); successor.Count != 0 {
		t.Errorf("a task that has had no event is followed by %+v", successor)
	}
	remnant.Flushed = engine.Flushed{Count: 2, LastStart: 12}
	for watermark, lastStart := range map[int64]int64{10: 12, 20: 19} {
		remnant.Time.Watermark = watermark
		if successor := remnant.Successor(); successor != (engine.Flushed{Count: 3, LastStart: lastStart}) {
			t.Errorf("a task at %d is followed by %+v", watermark, successor)
		}
	}
}
