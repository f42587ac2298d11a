package dedup

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	window = 100 // microseconds
	ttl    = 150
)

func newSet() *Set { return New(window*time.Microsecond, ttl*time.Microsecond) }

func TestADigestIsStableAndTellsKeysFromIDs(t *testing.T) {
	digest := NewDigest("ab", "c")
	if got := hex.EncodeToString(digest[:]); got != "909ac45e439911193205994d09399c29" {
		t.Errorf("the digest is %s, which stored ids would not match", got)
	}
	if digest == NewDigest("a", "bc") {
		t.Error("two keys and ids have one digest")
	}
}

func TestASetMatchesAListOfAllEventsAcrossCheckpoints(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithModel(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// compareWithModel keeps every event in a list, and never expires any.
func compareWithModel(t *testing.T, random *rand.Rand) {
	s := newSet()
	var model []entry
	var chain [][]byte
	baseStart := -1 // the index in the chain of the base in progress

	for expiry := int64(-500); expiry < 500; expiry++ {
		digest := NewDigest("key", fmt.Sprint(random.IntN(40)))
		at := expiry - 2*window + random.Int64N(5*window)
		want := slices.ContainsFunc(model, func(e entry) bool {
			return e.digest == digest && e.time > at-window && e.time < at+window && e.expiresAt > expiry
		})
		if got := s.Has(digest, at, expiry); got != want {
			t.Fatalf("at the expiry %d, an event at %d is a duplicate: %t, want %t", expiry, at, got, want)
		}
		if !want {
			s.Add(digest, 0, at, expiry)
			model = append(model, entry{
				digest:    digest,
				time:      at,
				expiresAt: max(at, expiry) + ttl,
			})
		}
		if random.IntN(20) == 0 {
			s.Expire(expiry)
		}

		if baseStart < 0 && random.IntN(20) == 0 {
			s.BeginBase()
			baseStart = len(chain)
		}
		complete := baseStart >= 0 && s.SweepBase(10*entryBytes)
		chain = append(chain, s.AppendChanges(nil, expiry))
		if complete {
			chain = chain[baseStart:]
			baseStart = -1
		}
		if random.IntN(50) == 0 {
			s = newSet()
			baseStart = -1
			if err := restore(s, expiry, chain...); err != nil {
				t.Fatal(err)
			}
		}
	}

	s.Expire(1e6)
	if s.Len() != 0 || s.Bytes() != 0 || s.ChangedBytes() != 0 {
		t.Errorf("after all has expired, there are %d ids in %d bytes", s.Len(), s.Bytes())
	}
}

func restore(s *Set, expiry int64, chain ...[]byte) error {
	for _, changes := range chain {
		if err := s.ReadChanges(changes, true, expiry); err != nil {
			return err
		}
	}
	s.FinishRestore()
	return nil
}

func TestAnIDGoesToEachPartitionThatMayHaveItsKey(t *testing.T) {
	s := newSet()
	s.Add(NewDigest("low", "1"), 0, 50, 0)
	s.Add(NewDigest("on the edge", "1"), math.MaxUint32/3, 50, 0)
	s.Add(NewDigest("high", "1"), math.MaxUint32, 50, 0)
	s.add(entry{digest: NewDigest("released", "1"), time: 50, expiresAt: 99})
	divided, err := Divide(s.AppendChanges(nil, 0), 3)
	if err != nil {
		t.Fatal(err)
	}

	wants := [][]string{{"low", "on the edge", "released"}, {"on the edge", "released"}, {"high", "released"}}
	for partition, want := range wants {
		part := newSet()
		if err := restore(part, 0, divided[partition]); err != nil || part.Len() != len(want) {
			t.Fatalf("partition %d has %d ids, with the error %v", partition, part.Len(), err)
		}
		for _, key := range want {
			if !part.Has(NewDigest(key, "1"), 50, 0) {
				t.Errorf("partition %d lacks the id of %q", partition, key)
			}
		}
	}
}

func TestALargeEpochSurvivesARepeatedBaseAndAnotherWindow(t *testing.T) {
	const ids = 3 * pageLen
	before := newSet()
	for id := range ids {
		before.Add(NewDigest("key", fmt.Sprint(id)), 0, 50, 0)
	}
	changes := before.AppendChanges(nil, 0)

	after := New(7*time.Microsecond, time.Second)
	if err := restore(after, 0, changes, changes); err != nil || after.Len() != ids {
		t.Fatalf("got %d ids, and the error %v", after.Len(), err)
	}
	for id := range ids {
		digest := NewDigest("key", fmt.Sprint(id))
		if !after.Has(digest, 56, 0) || after.Has(digest, 57, 0) {
			t.Fatalf("id %d does not have the new window", id)
		}
	}
}

func FuzzRestore(f *testing.F) {
	s := newSet()
	s.Add(NewDigest("key", "1"), 1, -30, 0)
	s.Add(NewDigest("key", "2"), math.MaxUint32, 500, 0)
	f.Add(s.AppendChanges(nil, 0))

	f.Fuzz(func(t *testing.T, changes []byte) {
		s := newSet()
		if err := restore(s, 0, changes, changes); err != nil {
			return
		}
		s.Has(Digest{}, 0, 0)
		s.BeginBase()
		s.SweepBase(math.MaxInt32)

		again := newSet()
		if err := restore(again, 0, s.AppendChanges(nil, 0)); err != nil || again.Len() != s.Len() {
			t.Fatalf("a base of %d ids restores %d, with the error %v", s.Len(), again.Len(), err)
		}
		s.Expire(math.MaxInt64 - 1)
	})
}
