package resume

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

func TestAChainNeedsABaseWhileAnyOfItHasAnotherGap(t *testing.T) {
	query := load(t, "GAP=5m").Job.Plan
	own := query.Identity()
	other := load(t, "GAP=9m").Job.Plan.Identity()
	for name, c := range map[string]struct {
		chain []plan.Identity
		want  bool
	}{
		"unchanged":           {[]plan.Identity{own, own}, false},
		"just changed":        {[]plan.Identity{other, other}, true},
		"killed in the base":  {[]plan.Identity{other, own}, true},
		"changed there again": {[]plan.Identity{own, other, own}, true},
	} {
		if got := hasOtherSessions(c.chain, query); got != c.want {
			t.Errorf("%s: the answer is %v", name, got)
		}
	}
}
