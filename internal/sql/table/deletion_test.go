package table

import "testing"

func TestADeletionIsATombstoneOrDebeziumsDelete(t *testing.T) {
	if !IsDeletion(nil) {
		t.Error("a tombstone is not a deletion")
	}
	for object, want := range map[string]bool{
		`{"op":"d","source":{"ts_ms":1}}`: true,
		`{"op":"u","source":{"ts_ms":1}}`: false,
		`{"op":"d","source":"web"}`:       false,
		`{"__deleted":"true"}`:            true,
		`{"__deleted":false}`:             false,
		`{}`:                              false,
	} {
		if got := IsDeletion([]byte(object)); got != want {
			t.Errorf("%s gives %t, want %t", object, got, want)
		}
	}
}
