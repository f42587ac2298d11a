package statestore_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var partition = record.Partition{Topic: "clicks", Number: 2}

func open(t *testing.T) (*statestore.Store, *miniredis.Miniredis) {
	server := miniredis.RunT(t)
	address, _ := redis.ParseAddress("redis://" + server.Addr())
	db := redis.Open(address)
	t.Cleanup(db.Close)
	return statestore.New(db, "group"), server
}

// source yields given changes, and takes three checkpoints for a base.
type source struct {
	changes    []byte
	slicesLeft int
}

func (s *source) BeginBase() { s.slicesLeft = 3 }

func (s *source) SweepBase(int) bool {
	s.slicesLeft--
	return s.slicesLeft == 0
}

func (s *source) AppendChanges(dst []byte) []byte { return append(dst, s.changes...) }

func write(t *testing.T, store *statestore.Store, chain *statestore.Chain, s *source, changes []byte) statestore.Pointer {
	t.Helper()
	s.changes = changes
	chain.Freeze(s, statestore.Cut{})
	testbed.Must(t, store.Write(t.Context(), []*statestore.Chain{chain}))
	sequence := int64(chain.Pointer().Last)
	chain.Journaled(10*sequence, 10*sequence+1)
	pointer, err := statestore.ParsePointer(chain.Pointer().String())
	testbed.Must(t, err)
	return pointer
}

func TestOnlyTheCommittedChainIsReadAndKept(t *testing.T) {
	store, server := open(t)
	random := rand.New(rand.NewPCG(1, 0))
	chain := statestore.NewChain("group", partition, 0)
	s := &source{}
	var history [][]byte
	var pointer statestore.Pointer
	for i := range 60 {
		if i > 0 && random.IntN(4) == 0 {
			// Another writer gets as far as Redis, never commits, and trims late.
			zombie, err := store.Load(t.Context(), partition, pointer)
			testbed.Must(t, err)
			stale, _ := store.Load(t.Context(), partition, pointer)
			write(t, store, zombie.Chain, &source{}, []byte("never committed"))
			defer func() {
				testbed.Must(t, store.Trim(t.Context(), stale.Chain))
				verify(t, store, pointer, history)
			}()
		}
		history = append(history, bytes.Repeat([]byte{byte(i)}, random.IntN(1<<random.IntN(22))))
		pointer = write(t, store, chain, s, history[i])
		testbed.Must(t, store.Trim(t.Context(), chain))
		verify(t, store, pointer, history)
	}
	chunks := 0
	for _, changes := range history[pointer.First-1:] {
		chunks += 1 + len(changes)/(512<<10)
	}
	if keys := server.Keys(); pointer.First == 1 || len(keys) != chunks+1 {
		t.Errorf("for %+v, Redis holds %v", pointer, keys)
	}
}

func verify(t *testing.T, store *statestore.Store, pointer statestore.Pointer, history [][]byte) {
	t.Helper()
	loaded, err := store.Load(t.Context(), partition, pointer)
	testbed.Must(t, err)
	if !slices.EqualFunc(loaded.Changes, history[pointer.First-1:], bytes.Equal) || pointer.JournalFirst != 10*int64(pointer.First) {
		t.Fatalf("%+v does not name what was written", pointer)
	}
}

func TestAChainOfSmallDeltasStaysBounded(t *testing.T) {
	store, _ := open(t)
	chain := statestore.NewChain("group", partition, 0)
	s := &source{}
	for range 2 {
		write(t, store, chain, s, make([]byte, 1<<20))
	}
	for range 2500 {
		if p := write(t, store, chain, s, nil); p.Last-p.First > 1002 {
			t.Fatalf("the chain is %+v", p)
		}
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	store, server := open(t)
	chain := statestore.NewChain("group", partition, 0)
	write(t, store, chain, &source{}, []byte("first"))
	key := chain.Chunks()[0].Key
	good := string(chain.Chunks()[0].Value)
	pointer := write(t, store, chain, &source{}, []byte("second"))
	damaged := []string{string(chain.Chunks()[0].Value)}
	for i := range good {
		damaged = append(damaged, good[:i], good[:i]+string([]byte{good[i] ^ 1})+good[i+1:])
	}
	for _, value := range damaged {
		testbed.Must(t, server.Set(key, value))
		_, err := store.Load(t.Context(), partition, pointer)
		if e, ok := errors.AsType[*statestore.DamagedError](err); !ok || e.Key != key {
			t.Errorf("%q gave %v", value, err)
		}
	}
}

func TestMetadataThatIsNoPointer(t *testing.T) {
	for metadata, foreign := range map[string]bool{"": true, "kgo-1234": true, `2{"first":1}`: false, `1{"first":`: false, `1{}`: false} {
		if _, err := statestore.ParsePointer(metadata); err == nil || errors.Is(err, statestore.ErrNoPointer) != foreign {
			t.Errorf("%q gave %v", metadata, err)
		}
	}
}

func TestTheStatusOfAShuffledTaskKeepsItsSpelling(t *testing.T) {
	pointer, err := statestore.ParsePointer(`1{"first":1,"last":1,"chunks":1,"open":2,"time":{"watermark":3,"earned":4},"idle":true,"horizon":{"close":5,"expire":6}}`)
	want := task.Status{Open: 2, Time: exchange.Time{Watermark: 3, EventWatermark: 4}, Idle: true, Horizon: operator.Horizon{Close: 5, Expire: 6}}
	if err != nil || pointer.Status != want {
		t.Errorf("got %+v, %v", pointer.Status, err)
	}
}

func TestATrimDoesWithoutAnIndexThatWasEvicted(t *testing.T) {
	store, server := open(t)
	chain := statestore.NewChain("group", partition, 0)
	s := &source{}
	write(t, store, chain, s, []byte("before the base"))
	server.Del(server.Keys()[1])
	chain.Rebase()
	for chain.InBase() {
		write(t, store, chain, s, nil)
	}
	testbed.Must(t, store.Trim(t.Context(), chain))
	keys := server.Keys()
	testbed.SameLines(t, keys[:len(keys)-1], chain.Keys())
}
