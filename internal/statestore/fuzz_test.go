package statestore_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func FuzzParsePointer(f *testing.F) {
	for _, stored := range readFixtures(f) {
		f.Add(stored.Metadata)
	}
	store, _ := openStore(f)

	f.Fuzz(func(t *testing.T, metadata string) {
		pointer, err := statestore.ParsePointer(metadata)
		if err != nil {
			return
		}
		again, err := statestore.ParsePointer(pointer.String())
		if err != nil || again != pointer {
			t.Errorf("%+v was written, and read as %+v, %v", pointer, again, err)
		}
		if _, err := loadWhole(t, store, pointer, statestore.LoadOptions{}); err == nil {
			t.Errorf("%+v was loaded from an empty Redis", pointer)
		}
	})
}

// FuzzLoad gives each checkpoint a true checksum, so that the reader of the header gets to see it.
func FuzzLoad(f *testing.F) {
	const (
		chunkHeadBytes = 5
		key            = "group:{clicks/2}:00000001:2:00000003:0"
	)
	for _, stored := range readFixtures(f) {
		for _, chunk := range stored.Redis {
			f.Add(chunk[chunkHeadBytes:], false)
			f.Add(chunk[chunkHeadBytes:], true)
		}
	}
	store, _ := openStore(f)
	castagnoli := crc32.MakeTable(crc32.Castagnoli)

	f.Fuzz(func(t *testing.T, checkpoint []byte, needsParent bool) {
		sum := crc32.Checksum(append([]byte(key), checkpoint...), castagnoli)
		head := binary.LittleEndian.AppendUint32([]byte{1}, sum)
		backup := statestore.Backup{key: append(head, checkpoint...)}
		pointer := statestore.Pointer{Lineage: 1, First: 2, Last: 2, Link: statestore.Link{Nonce: 3, Chunks: 1}}
		if needsParent {
			pointer.First = 1
		}

		journal := journalOf(statestore.Chunk{Key: key, Value: backup[key]})
		loaded, err := loadWhole(t, store, pointer, statestore.LoadOptions{Journal: journal})
		if _, damaged := errors.AsType[*statestore.DamagedError](err); damaged {
			return
		}
		testbed.Must(t, err)
		if needsParent {
			t.Error("a chain was loaded without its first checkpoint")
		}
		identity, found := store.Identity(t.Context(), partition, pointer, backup)
		if !found || !identity.Equal(loaded.Identity) {
			t.Errorf("the chain has %+v, and its first chunk %+v", loaded.Identity, identity)
		}
	})
}
