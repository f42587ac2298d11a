package statestore_test

import (
	"reflect"
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// sealedFixture is the metadata that a rescale leaves in the journal at its commit point. It must never change.
const sealedFixture = `2{"lineage":7,"first":1,"last":2,"nonce":9,"chunks":1,"base_bytes":300,"delta_bytes":0,` +
	`"journal_partition":4,"journal_first":10,"journal_last":12,"journal_reserved":6,` +
	`"seal":{"partitions":2,"chain":"moved","offset":5,"journal_last":12,"tasks":4,` +
	`"replacement":{"replicas":3,"configs":{"segment.bytes":"67108864"}}},` +
	`"purpose":{"output":"out","plan":"2:00"},"open":3}`

func TestASealThatWasStoredIsStillRead(t *testing.T) {
	pointer, err := statestore.ParsePointer(sealedFixture)
	testbed.Must(t, err)
	want := &statestore.Seal{
		Partitions:  2,
		Chain:       statestore.MovedChain,
		Offset:      5,
		JournalLast: 12,
		Tasks:       4,
		Replacement: &statestore.TopicSettings{Replicas: 3, Configs: map[string]string{"segment.bytes": "67108864"}},
	}
	if !reflect.DeepEqual(pointer.Seal, want) || pointer.JournalReserved != 6 {
		t.Errorf("the pointer is %+v, with the seal %+v", pointer, pointer.Seal)
	}
	if written := pointer.String(); written != sealedFixture {
		t.Errorf("the pointer is now written as %s", written)
	}
}
