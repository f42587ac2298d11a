package notice_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestAHeldLogWritesOnlyOnReleaseAndKeepsItsOwnText(t *testing.T) {
	log, text := newLog()
	held, release := log.Hold()
	batch := []byte("before")
	held.Rejected(record.Rejection{Reason: record.BadTime, Detail: value.Borrow(batch)}, origin)
	copy(batch, "after!")
	if text.Len() > 0 {
		t.Errorf("the log already has:\n%s", text)
	}

	release()
	if strings.Count(text.String(), "reason=bad_time origin=clicks/0 detail=before") != 1 {
		t.Errorf("the log has:\n%s", text)
	}
}
