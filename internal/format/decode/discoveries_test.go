package decode_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

func TestOnlyARecordWithSomethingNewIsADiscovery(t *testing.T) {
	d := decode.NewDecoder(format.Input{}, formattest.Fields("rare", "zebra"))
	count := 0
	check := func(event string, isNew bool) {
		t.Helper()
		_, _, _ = d.Decode(record.Partition{}, recordsOf(event))
		before := count
		count = decode.Discoveries(d.SeenFields())
		if (count != before) != isNew {
			t.Errorf("%s takes the count from %d to %d", event, before, count)
		}
	}

	check(`{}`, true)
	check(`{"zebr":1}`, true)
	for range 100 { // more than are sampled for suggestions
		check(`{"zebr":2}`, false)
	}
	check(`{"rare":1}`, true)
	check(`{"rare":2}`, false)
}
