package session

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func TestNewKeepsTheOptionalInterfaces(t *testing.T) {
	window := windowspec.Session{Gap: time.Second}
	spec := operator.Spec{KeyParts: 1}
	optional := func(op operator.Operator) [4]bool {
		_, parks := op.(operator.Parker)
		_, remembers := op.(operator.KeyRememberer)
		_, prefetches := op.(operator.KeyPrefetcher)
		_, showsNewest := op.(operator.NewestShower)
		return [...]bool{parks, remembers, prefetches, showsNewest}
	}
	for _, inner := range []keyed{newPlain(window, spec), newRuled(window, spec)} {
		if got := optional(New(window, spec)); got != optional(inner) {
			t.Errorf("New has the interfaces %v, and %T has %v", got, inner, optional(inner))
		}
	}
}

// formerSessions returns a section with so many sessions under a gap of a second, and an empty operator with another.
func formerSessions(t *testing.T, keys int) (operator.Stored, operator.Operator) {
	count, err := aggregate.NewSpec("count", false, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	spec := operator.Spec{KeyParts: 1, Aggregates: []aggregate.Spec{count}}
	former := &operator.FormerSession{Window: windowspec.Session{Gap: time.Second}, Aggregates: spec.Aggregates}

	source := newPlain(former.Window, spec)
	source.Raise(0)
	for i := range keys {
		session := condensed{extent: extent{end: time.Second.Microseconds()}, isOpen: true}
		key := condensedKey{
			stored:          fmt.Sprintf("%0100d%c", i, byte(value.KindString)),
			sessions:        []condensed{session},
			expiredClosedAt: operator.NoWatermark,
		}
		source.adopt(&key, source.Accumulators)
	}

	section := operator.Stored{Section: wire.NewReader(source.AppendChanges(nil)).Section()}
	section.Session = former
	return section, New(windowspec.Session{Gap: time.Minute}, spec)
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAConversionTakesLittleMoreMemoryThanItsSource(t *testing.T) {
	const keys = 30_000
	before := liveHeap()
	section, op := formerSessions(t, keys)

	var source *formerState
	var peak int64
	var mostInTransit int // sessions that only a conversion's sections have
	section.Admit = func(int) error {
		inTransit := keys - op.Size().Open
		for _, group := range source.groups {
			if group != nil {
				inTransit -= group.Size().Open
			}
		}
		mostInTransit = max(mostInTransit, inTransit)
		peak = max(peak, liveHeap()-before)
		return nil
	}
	if err := op.ReadSection(section); err != nil {
		t.Fatal(err)
	}
	section.Content = nil
	source = op.(*changeable).former
	sourceBytes := liveHeap() - before

	if err := op.FinishRestore(); err != nil {
		t.Fatal(err)
	}
	if op.Size().Open != keys || peak > sourceBytes+sourceBytes/8 || mostInTransit > keys/8 {
		t.Errorf("%d sessions took up to %d bytes, with %d of them in transit, and their source took %d",
			op.Size().Open, peak, mostInTransit, sourceBytes)
	}
}

func TestAConversionEndsIfItsPiecesAreNotAdmitted(t *testing.T) {
	errNoRoom := errors.New("no room")
	section, op := formerSessions(t, 3)
	section.Admit = func(int) error { return errNoRoom }
	if err := op.ReadSection(section); err != nil {
		t.Fatal(err)
	}
	if err := op.FinishRestore(); !errors.Is(err, errNoRoom) || op.Size().Open > 0 {
		t.Errorf("the restore took %d sessions, and ended with %v", op.Size().Open, err)
	}
}

func TestAFormerWindowsSectionThatIsCutShortIsRefused(t *testing.T) {
	section, op := formerSessions(t, 3)
	section.Content = section.Content[:len(section.Content)-1]
	if err := op.ReadSection(section); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("reading it gave %v", err)
	}
}
