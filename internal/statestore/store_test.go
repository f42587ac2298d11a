package statestore_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var partition = record.Partition{Topic: "clicks", Number: 2}

func openStore(t testing.TB) (*statestore.Store, *miniredis.Miniredis) {
	server := miniredis.RunT(t)
	address, _ := redis.ParseAddress("redis://" + server.Addr())
	backend := redis.Open(address)
	t.Cleanup(backend.Close)
	return statestore.New(backend, "group"), server
}

// fakeSource yields the changes that it is given, and takes three checkpoints for a base.
type fakeSource struct {
	changes    []byte
	slicesLeft int
}

func (s *fakeSource) BeginBase() { s.slicesLeft = 3 }

func (s *fakeSource) SweepBase(int) bool {
	s.slicesLeft--
	return s.slicesLeft == 0
}

func (s *fakeSource) AppendChanges(dst []byte) []byte { return append(dst, s.changes...) }

// writer adds checkpoints to a chain, as a task's barriers do.
type writer struct {
	t      *testing.T
	store  *statestore.Store
	chain  *statestore.Chain
	source fakeSource
}

func newWriter(t *testing.T, store *statestore.Store) *writer {
	return &writer{t: t, store: store, chain: statestore.NewChain("group", partition, 0)}
}

// write stores a checkpoint, and returns the pointer that a commit would hold. Checkpoint n gets the journal
// offsets 10n and 10n+1.
func (w *writer) write(changes []byte) statestore.Pointer {
	w.t.Helper()
	w.source.changes = changes
	w.chain.Freeze(&w.source, statestore.Cut{})
	testbed.Must(w.t, w.store.Write(w.t.Context(), []*statestore.Chain{w.chain}))
	sequence := int64(w.chain.Pointer().Last)
	w.chain.Journaled(10*sequence, 10*sequence+1)

	pointer, err := statestore.ParsePointer(w.chain.Pointer().String())
	testbed.Must(w.t, err)
	return pointer
}

func load(t *testing.T, store *statestore.Store, pointer statestore.Pointer) wholeChain {
	t.Helper()
	loaded, err := loadWhole(t, store, pointer, statestore.LoadOptions{})
	testbed.Must(t, err)
	return loaded
}

// checkChain takes the changes of every committed checkpoint, from the first on.
func checkChain(t *testing.T, store *statestore.Store, pointer statestore.Pointer, history [][]byte) {
	t.Helper()
	if !slices.EqualFunc(load(t, store, pointer).Changes, history[pointer.First-1:], bytes.Equal) {
		t.Fatalf("%+v does not name what was written", pointer)
	}
	if pointer.JournalFirst != 10*int64(pointer.First) {
		t.Fatalf("%+v does not name its first journal record", pointer)
	}
}

func TestOnlyTheCommittedChainIsReadAndKept(t *testing.T) {
	store, server := openStore(t)
	random := rand.New(rand.NewPCG(1, 0))
	owner := newWriter(t, store)
	var history [][]byte
	var pointer statestore.Pointer
	var staleChains []*statestore.Chain
	for i := range 60 {
		if i > 0 && random.IntN(4) == 0 {
			// Another writer gets as far as Redis, and never commits.
			zombie := writer{t: t, store: store, chain: load(t, store, pointer).Chain}
			zombie.write([]byte("never committed"))
			staleChains = append(staleChains, load(t, store, pointer).Chain)
		}
		history = append(history, bytes.Repeat([]byte{byte(i)}, random.IntN(1<<random.IntN(22))))
		pointer = owner.write(history[i])
		testbed.Must(t, store.Trim(t.Context(), owner.chain))
		checkChain(t, store, pointer, history)
	}

	wantKeys := 1 // the index
	for _, changes := range history[pointer.First-1:] {
		wantKeys += 1 + len(changes)/(512<<10)
	}
	if keys := server.Keys(); pointer.First == 1 || len(keys) != wantKeys {
		t.Errorf("for %+v, Redis holds %v", pointer, keys)
	}

	// A trim is harmless however late it comes.
	for _, stale := range staleChains {
		testbed.Must(t, store.Trim(t.Context(), stale))
		checkChain(t, store, pointer, history)
	}
}

func TestACheckpointOfSeveralRoundTripsIsReadInOrder(t *testing.T) {
	store, _ := openStore(t)
	changes := make([]byte, 9<<20)
	for i := range changes {
		changes[i] = byte(i % 251)
	}
	checkChain(t, store, newWriter(t, store).write(changes), [][]byte{changes})
}

func TestAChainOfSmallDeltasStaysBounded(t *testing.T) {
	store, _ := openStore(t)
	w := newWriter(t, store)
	for range 2 {
		w.write(make([]byte, 1<<20))
	}
	for range 2500 {
		if pointer := w.write(nil); pointer.Last-pointer.First > 1002 {
			t.Fatalf("the chain is %+v", pointer)
		}
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	store, server := openStore(t)
	w := newWriter(t, store)
	w.write([]byte("first"))
	key := w.chain.Chunks()[0].Key
	good := slices.Clone(w.chain.Chunks()[0].Value)
	pointer := w.write([]byte("second"))

	damaged := [][]byte{w.chain.Chunks()[0].Value} // a whole chunk, but of another key
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1
		damaged = append(damaged, good[:i], flipped)
	}
	for _, value := range damaged {
		testbed.Must(t, server.Set(key, string(value)))
		_, err := loadWhole(t, store, pointer, statestore.LoadOptions{})
		if damage, ok := errors.AsType[*statestore.DamagedError](err); !ok || damage.Key != key {
			t.Errorf("%q gave %v", value, err)
		}
	}
}

func TestAPointerThatClaimsTooManyChunksIsDamaged(t *testing.T) {
	store, _ := openStore(t)
	pointer := newWriter(t, store).write([]byte("one chunk"))
	pointer.Chunks = math.MaxInt
	_, err := loadWhole(t, store, pointer, statestore.LoadOptions{})
	if _, ok := errors.AsType[*statestore.DamagedError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestATrimDoesWithoutAnIndexThatWasEvicted(t *testing.T) {
	store, server := openStore(t)
	w := newWriter(t, store)
	w.write([]byte("before the base"))
	server.Del(server.Keys()[1]) // the index sorts last

	w.chain.Rebase()
	for w.chain.InBase() {
		w.write(nil)
	}
	testbed.Must(t, store.Trim(t.Context(), w.chain))
	keys := server.Keys()
	testbed.SameLines(t, keys[:len(keys)-1], w.chain.Keys())
}
