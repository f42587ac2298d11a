package statestore_test

import (
	"bytes"
	"sync"
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestChainsThatAreFrozenAtOnceKeepTheirOwnChunks(t *testing.T) {
	t.Parallel()
	store, _ := openStore(t)
	var writers []*writer
	var chains []*statestore.Chain
	for i, size := range []int{10, 200 << 10, 520 << 10, 700 << 10} {
		w := newWriter(t, store)
		w.source.changes = bytes.Repeat([]byte{byte(i)}, size)
		writers = append(writers, w)
		chains = append(chains, w.chain)
	}

	const barriers = 2
	for range barriers {
		var freezes sync.WaitGroup
		for _, w := range writers {
			freezes.Go(func() { w.chain.Freeze(&w.source, statestore.Cut{}) })
		}
		freezes.Wait()
		testbed.Must(t, store.Write(t.Context(), chains))
		for _, chain := range chains {
			chain.DropChunks()
		}
	}

	for i, w := range writers {
		got, err := loadWhole(t, store, w.chain.Pointer(), statestore.LoadOptions{})
		testbed.Must(t, err)
		if want := bytes.Repeat(w.source.changes, barriers); !bytes.Equal(bytes.Join(got.Changes, nil), want) {
			t.Errorf("chain %d does not hold its own changes", i)
		}
	}
}
