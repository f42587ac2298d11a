package slab

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestArenaKeepsStringsAndReusesBlocks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var arena Arena
	var refs [2000]Ref
	var want [len(refs)]string
	for step := range 200_000 {
		i := random.IntN(len(refs))
		if got := arena.Get(refs[i]); got != want[i] {
			t.Fatalf("at step %d, got %q, want %q", step, got, want[i])
		}
		arena.Free(refs[i])
		want[i] = strings.Repeat(string(rune('a'+step%26)), random.IntN(300))
		refs[i] = arena.Put(want[i])
	}
	if bytes := len(arena.pages) * pageUnits * unitBytes; bytes > len(refs)*300 || len(arena.large) > len(refs) {
		t.Errorf("%d strings take %d bytes and %d large places", len(refs), bytes, len(arena.large))
	}
}

func TestQueueKeepsPositionsAndFreesPages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var q Queue[uint64]
	for range 200 {
		for range random.IntN(3000) {
			q.Push(q.Tail())
		}
		for n := random.IntN(4000); n > 0 && q.Head() < q.Tail(); n-- {
			if *q.At(q.Head()) != q.Head() || *q.At(q.Tail() - 1) != q.Tail()-1 {
				t.Fatalf("wrong element between %d and %d", q.Head(), q.Tail())
			}
			q.Pop()
		}
		if uint64(len(q.pages)) > (q.Tail()-q.Head())/pageLen+2 {
			t.Fatalf("%d pages hold %d elements", len(q.pages), q.Tail()-q.Head())
		}
	}
}
