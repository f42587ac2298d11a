package pipeline

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

func TestWhenAPartitionHasReachedTheEnd(t *testing.T) {
	const end = 10
	for _, c := range []struct {
		offset               int64
		open                 int
		backlog, flush, want bool
	}{
		{offset: 9},
		{offset: end, open: 1, want: true},
		{offset: end, open: 1, backlog: true},
		{offset: end, open: 1, flush: true},
		{offset: end, flush: true, want: true},
		{offset: 11, open: 1, flush: true, want: true},
	} {
		pointer := statestore.Pointer{First: 1, Last: 1, Link: statestore.Link{Chunks: 1}, Open: c.open, Backlog: c.backlog}
		if reached(broker.Commit{Offset: c.offset, Metadata: pointer.String()}, end, c.flush) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
	if reached(broker.Commit{Offset: end}, end, false) {
		t.Error("an offset that something else set counts")
	}
}
