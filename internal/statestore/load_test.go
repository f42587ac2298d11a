package statestore_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// wholeChain is a loaded chain, with a copy of each checkpoint's changes.
type wholeChain struct {
	statestore.Loaded
	Changes [][]byte
}

func loadWhole(
	t *testing.T, store *statestore.Store, pointer statestore.Pointer, options statestore.LoadOptions,
) (whole wholeChain, err error) {
	keep := func(_ statestore.Loaded, changes iter.Seq[[]byte]) error {
		for each := range changes {
			whole.Changes = append(whole.Changes, bytes.Clone(each))
		}
		return nil
	}
	whole.Loaded, err = store.Load(t.Context(), partition, pointer, options, keep)
	return whole, err
}

// journalOf yields a copy of each chunk, as a broker does.
func journalOf(chunks ...statestore.Chunk) statestore.Journal {
	return func(_ context.Context, yield func(statestore.Chunk) bool) error {
		for _, chunk := range chunks {
			if !yield(statestore.Chunk{Key: chunk.Key, Value: bytes.Clone(chunk.Value)}) {
				break
			}
		}
		return nil
	}
}

// writeMirrored writes checkpoints of the given sizes, in a base that never ends.
func writeMirrored(w *writer, sizes ...int) (pointer statestore.Pointer, all [][]byte, chunks []statestore.Chunk) {
	for i, size := range sizes {
		all = append(all, bytes.Repeat([]byte{byte(i)}, size))
		pointer = w.write(all[i])
		w.source.slicesLeft = 3
		for _, chunk := range w.chain.Chunks() {
			chunks = append(chunks, statestore.Chunk{Key: chunk.Key, Value: bytes.Clone(chunk.Value)})
		}
	}
	return pointer, all, chunks
}

func TestRedisAndTheJournalMakeUpForEachOther(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		store, server := openStore(t)
		pointer, want, chunks := writeMirrored(newWriter(t, store), 10, 1100<<10, 0, 600<<10, 20)

		var mirrored []statestore.Chunk
		for i, chunk := range chunks {
			switch fate := random.IntN(4); {
			case fate == 0 || i == int(seed)%len(chunks):
				server.Del(chunk.Key)
			case fate == 1:
				testbed.Must(t, server.Set(chunk.Key, "damaged"))
			case fate == 2:
				continue
			}
			mirrored = append(mirrored, chunk)
		}

		options := statestore.LoadOptions{Journal: journalOf(mirrored...), Refill: seed%2 == 0}
		got, err := loadWhole(t, store, pointer, options)
		if err != nil || got.Mended == nil || !slices.EqualFunc(got.Changes, want, bytes.Equal) {
			t.Fatalf("seed %d gave %d checkpoints, after %v, and %v", seed, len(got.Changes), got.Mended, err)
		}
		if _, err := loadWhole(t, store, pointer, statestore.LoadOptions{}); (err == nil) != options.Refill {
			t.Errorf("with seed %d, Redis alone then gave %v", seed, err)
		}
	}
}

func TestAChunkThatNeitherStoreHasOutranksTheErrorThatItCauses(t *testing.T) {
	t.Parallel()
	store, server := openStore(t)
	pointer, _, chunks := writeMirrored(newWriter(t, store), 10, 600<<10)
	lost := chunks[2]
	server.Del(lost.Key)

	options := statestore.LoadOptions{Journal: journalOf(chunks[:2]...)}
	_, err := store.Load(t.Context(), partition, pointer, options, func(_ statestore.Loaded, all iter.Seq[[]byte]) error {
		_ = slices.Collect(all)
		return errors.New("a checkpoint is lacking")
	})
	if damage, ok := errors.AsType[*statestore.DamagedError](err); !ok || damage.Key != lost.Key {
		t.Errorf("got %v", err)
	}
}

func TestALongChainTakesFewRoundTripsAndDoesWithoutItsIndex(t *testing.T) {
	t.Parallel()
	store, server := openStore(t)
	w := newWriter(t, store)
	early, _, _ := writeMirrored(w, make([]int, 100)...)
	zombie := writer{t: t, store: store, chain: load(t, store, early).Chain}
	zombie.write([]byte("never committed"))
	pointer, late, _ := writeMirrored(w, slices.Repeat([]int{10}, 220)...)

	for _, maxCommands := range []int{30, 330} {
		before := server.CommandCount()
		got, err := loadWhole(t, store, pointer, statestore.LoadOptions{AheadBytes: 8 << 20})
		testbed.Must(t, err)
		commands := server.CommandCount() - before
		if commands > maxCommands || !slices.EqualFunc(got.Changes[100:], late, bytes.Equal) {
			t.Errorf("%d checkpoints took %d commands", len(got.Changes), commands)
		}
		server.Del(slices.Max(server.Keys())) // the index sorts last
	}
}

func TestABaseStartsWithTheBurstThatCallsForIt(t *testing.T) {
	t.Parallel()
	chain := statestore.NewChain("group", partition, 0)
	source := fakeSource{changes: make([]byte, 100)}
	chain.Freeze(&source, statestore.Cut{Memory: 1000, ChangedBytes: 100})
	chain.Freeze(&source, statestore.Cut{Memory: 1000, ChangedBytes: 1 << 20}) // the events were duplicates
	chain.Freeze(&source, statestore.Cut{Memory: 1 << 20, ChangedBytes: 100})  // a list has doubled its room
	if chain.InBase() {
		t.Error("a small checkpoint has started a base")
	}
	chain.Freeze(&source, statestore.Cut{Memory: 2 << 20, ChangedBytes: 1 << 19})
	if !chain.InBase() {
		t.Error("the base is left to the next checkpoint")
	}
}

func TestAHeaderMayBeLongerThanAChunk(t *testing.T) {
	t.Parallel()
	store, server := openStore(t)
	w := newWriter(t, store)
	identity := statestore.Identity{Topics: []record.Topic{{Name: strings.Repeat("x", 600<<10)}}}
	w.chain.Freeze(&w.source, statestore.Cut{Identity: identity})
	testbed.Must(t, store.Write(t.Context(), []*statestore.Chain{w.chain}))

	for range 2 {
		got, err := loadWhole(t, store, w.chain.Pointer(), statestore.LoadOptions{Journal: journalOf(w.chain.Chunks()...)})
		if err != nil || !slices.Equal(got.Identity.Topics, identity.Topics) {
			t.Errorf("got %d topics, and %v", len(got.Identity.Topics), err)
		}
		server.FlushAll()
	}
}

func TestALoadAllocatesNoRoomForTheWholeChain(t *testing.T) {
	liveHeap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	store, server := openStore(t)
	pointer, _, chunks := writeMirrored(newWriter(t, store), slices.Repeat([]int{1 << 20}, 32)...)

	for _, source := range []string{"Redis", "the journal"} {
		before := liveHeap()
		var most int64
		measure := func(_ statestore.Loaded, changes iter.Seq[[]byte]) error {
			for range changes {
				most = max(most, liveHeap()-before)
			}
			return nil
		}
		_, err := store.Load(t.Context(), partition, pointer, statestore.LoadOptions{Journal: journalOf(chunks...)}, measure)
		if err != nil || most <= 0 || most > 14<<20 {
			t.Errorf("loading 32 MiB from %s held %d bytes, and gave %v", source, most, err)
		}
		server.FlushAll()
	}
}

func TestThePointerHasThePeakThatARestorePassesThrough(t *testing.T) {
	t.Parallel()
	chain := statestore.NewChain("group", partition, 0)
	var source fakeSource
	var peaks []int64
	for i, memory := range []int64{10, 900, 20, 10, 30, 10, 10} {
		if i == 3 {
			chain.Rebase()
		}
		chain.Freeze(&source, statestore.Cut{Memory: memory})
		peaks = append(peaks, chain.Pointer().PeakMemory)
	}
	if want := []int64{10, 900, 900, 900, 900, 30, 30}; !slices.Equal(peaks, want) {
		t.Errorf("the peaks are %v, want %v", peaks, want)
	}
}

func TestAChainOfTheLastReleaseWantsABaseUntilItHasOne(t *testing.T) {
	t.Parallel()
	store, _ := openStore(t)
	pointer := newWriter(t, store).write([]byte("by slot"))
	pointer.PeakMemory = 0

	for _, checkpoints := range []int{2, 3} { // the first base is cut short by a restart
		w := writer{t: t, store: store, chain: load(t, store, pointer).Chain}
		w.chain.SetJournalRange(0, 1000, true)
		if !w.chain.InBase() {
			t.Fatalf("%+v wants no base", pointer)
		}
		for range checkpoints {
			pointer = w.write(nil)
		}
	}
	if pointer.First != 4 || load(t, store, pointer).Chain.InBase() {
		t.Errorf("after the base, the chain is %+v", pointer)
	}
}
