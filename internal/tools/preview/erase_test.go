package preview_test

import (
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestARequestErasesItsKeysEventsOfEveryPartition(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	request := event(0, "ada", 2*time.Second)
	request.Value = append([]byte(`{"forget":true,`), request.Value[1:]...)
	b.Place(event(0, "ada", 0), event(1, "ada", time.Second), event(1, "bob", time.Second), request)

	w := start(b, flush, "FORGET_WHEN=forget", "TIME=ts")
	if results := w.finish(); len(results) != 1 {
		t.Errorf("the results are %q", results)
	}
	testbed.Mentions(t, w.log.String(), "1 erased")
}
