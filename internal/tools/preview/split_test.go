package preview_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAKeyInTwoPartitionsIsShuffledOrElseWarnedOf(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	b.Place(event(0, "ada", 0), event(1, "ada", 0), event(1, "bob", 0))

	for shuffle, sessions := range map[string]int{"auto": 2, "never": 3} {
		w := start(b, flush, "SHUFFLE="+shuffle)
		results := w.finish()
		if warned := strings.Contains(w.log.String(), "key=ada"); len(results) != sessions || warned != (shuffle == "never") {
			t.Errorf("SHUFFLE=%s gave %q", shuffle, results)
		}
	}
}
