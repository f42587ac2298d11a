package erased_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/erased"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const lifetime = 100

func newSet() *erased.Set { return erased.New(2, lifetime*time.Microsecond) }

// encoded returns a key of two parts, each of one letter. A zero stands for NULL.
func encoded(parts [2]byte) (key string) {
	for _, part := range parts {
		if part != 0 {
			key += "\x02"
		}
		key += string(rune(part))
	}
	return key
}

func restore(t *testing.T, chain [][]byte) *erased.Set {
	set := newSet()
	for _, checkpoint := range chain {
		if len(checkpoint) > 0 {
			testbed.Must(t, set.ReadSection(wire.NewReader(checkpoint).SectionOf(wire.ErasedSubjects)))
		}
	}
	return set
}

func TestASetCoversWhatAListWouldAcrossBasesAndRestores(t *testing.T) {
	type erasure struct {
		subject [2]byte
		t       int64
	}
	random := rand.New(rand.NewPCG(1, 0))
	set := newSet()
	var list []erasure
	var chain [][]byte
	for now := range int64(3000) {
		key := [2]byte{byte('a' + random.IntN(20)), byte('a' + random.IntN(3))}
		eventTime := now - random.Int64N(2*lifetime)
		covers := func(e erasure) bool {
			matches := e.subject[0] == key[0] && (e.subject[1] == 0 || e.subject[1] == key[1])
			return matches && eventTime < e.t && now < e.t+lifetime
		}
		if got := set.Covers(encoded(key), eventTime, now); got != slices.ContainsFunc(list, covers) {
			t.Fatalf("at %d, covering %q at %d is %t", now, key, eventTime, got)
		}

		switch random.IntN(10) {
		case 0:
			key[1] *= byte(random.IntN(2))
			set.Add(encoded(key), now, now)
			list = append(list, erasure{subject: key, t: now})
		case 1:
			set.Expire(now)
		case 2:
			chain = append(chain, set.AppendSection(nil))
			set = restore(t, chain)
		case 3:
			set.BeginBase()
			chain = nil
			for complete := false; !complete; {
				complete = set.SweepBase(100)
				chain = append(chain, set.AppendSection(nil))
			}
		}
	}
	set.Expire(4000)
	if set.Len() != 0 {
		t.Errorf("%d subjects are left", set.Len())
	}
}

func TestACorruptSectionIsRefused(t *testing.T) {
	for _, content := range []string{"", "\x01\x01\x02", "\x01\x01\x00short"} {
		if newSet().ReadSection([]byte(content)) == nil {
			t.Errorf("%q was read", content)
		}
	}
}
