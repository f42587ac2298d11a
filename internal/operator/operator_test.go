package operator_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/operator/window"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// newOperator returns the operator that passes rows on, or else fixed windows behind a Delay of the lateness.
func newOperator(c operatortest.Config) operator.Operator {
	if c.Stage.Kind == plan.Passing {
		return operator.NewPass(c.Spec)
	}
	inner := c.Spec
	inner.Lateness = 0
	inner.Revises = inner.Early
	return operator.Delay(window.New(c.Stage.Fixed, inner), c.Spec.Lateness)
}

func FuzzRestore(f *testing.F) {
	fuzzer := operatortest.NewRestoreFuzzer(f, newOperator)
	for _, seed := range fuzzer.Seeds {
		f.Add(seed.Script, seed.First, seed.Second)
	}
	f.Fuzz(fuzzer.Check)
}

func TestScripts(t *testing.T) { operatortest.RunScripts(t, newOperator) }

func TestThereIsNoExpiryBeforeAWatermark(t *testing.T) {
	clock := operator.NewClock(time.Minute)
	if got := clock.Expiry(); got != operator.NoWatermark {
		t.Errorf("the expiry is %d", got)
	}
}

func TestTheExpiryDoesNotGoBackWhenTheLatenessGrows(t *testing.T) {
	before := operator.NewClock(10 * time.Microsecond)
	before.Raise(100)
	after := operator.NewClock(50 * time.Microsecond)
	after.ReadTime(wire.NewReader(before.AppendTime(nil)))

	if got := after.Expiry(); got != 90 {
		t.Errorf("after the restore the expiry is %d, want 90", got)
	}
	if got := []int64{after.ExpiresAt(90), after.ExpiresAt(91)}; !slices.Equal(got, []int64{90, 141}) {
		t.Errorf("windows that end at 90 and 91 expire at %d", got)
	}
	after.Raise(150)
	if got := after.Expiry(); got != 100 {
		t.Errorf("at 150 the expiry is %d, want 100", got)
	}
}

func TestAnotherOperatorsSectionIsRefused(t *testing.T) {
	err := operator.NewPass(operator.Spec{}).ReadSection(operator.Stored{Section: wire.Section{Kind: wire.Sessions}})
	if err == nil || !strings.Contains(err.Error(), "a section of kind 3") {
		t.Errorf("got the error %v", err)
	}
}

func TestSlotNumbersMustAscendAndFitInMemory(t *testing.T) {
	read := func(maxSlots int, steps ...uint64) (slots []uint32, err error) {
		var data []byte
		for _, step := range steps {
			data = binary.AppendUvarint(data, step)
		}
		err = operator.ReadSlotNumbers(wire.NewReader(data), maxSlots, func(slot uint32) {
			slots = append(slots, slot)
		})
		return slots, err
	}

	if slots, err := read(10, 1, 2, 7); err != nil || !slices.Equal(slots, []uint32{1, 3, 10}) {
		t.Errorf("got %v, %v", slots, err)
	}
	if slots, err := read(10, 1, 10); err == nil || len(slots) != 1 {
		t.Errorf("beyond the limit: got %v, %v", slots, err)
	}
	for _, step := range []uint64{0, 1<<31 - 1, 1<<64 - 1} {
		if _, err := read(0, 1, step); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("a step of %d gives the error %v", step, err)
		}
	}
}

func TestOnlyKeysOfTheLayoutAreValid(t *testing.T) {
	text := string([]byte{byte(value.KindString)})
	null := string([]byte{byte(value.KindNull)})
	check := func(layout groupkey.Layout, prefixBytes int, stored string, want bool) {
		t.Helper()
		if got := operator.ValidKey(layout, prefixBytes, stored); got != want {
			t.Errorf("%q with %d parts: got %t", stored, layout, got)
		}
	}

	check(0, 0, "", true)
	check(0, 0, "a", false)
	check(1, 0, "ada"+text, true)
	check(1, 0, "", false)
	check(1, 0, "ada\xff", false)
	check(1, 2, "\xff\xff"+text, true)
	check(1, 2, "\xff"+text, false)
	check(2, 0, "\x04ada\x00"+text+null, true)
	check(2, 0, "\x09ada\x00"+text+null, false)
	check(2, 0, "\x04ada"+text+null, false)
	check(2, 0, "\x04ada\x00more"+text+null, false)
}
