package pipeline

import (
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/engine"
)

// checkLivePrefix refuses a query that has no open windows to show, and a prefix under which an event's key could name
// a checkpoint or the books of the live keys.
func (l loader) checkLivePrefix(job *engine.Job) {
	prefix := l.cfg.LivePrefix
	if prefix == "" {
		return
	}
	if !job.HasLiveValues() {
		l.report.Reject("LIVE_PREFIX", "these results are rows that come out once, so a key has no open window to show; "+
			"only a query that ends in a GROUP BY, with no window function over it, has live keys")
	}

	group := l.cfg.Group + ":"
	if strings.HasPrefix(group, prefix) || strings.HasPrefix(prefix, group+"{") || strings.HasPrefix(prefix, group+"#") {
		l.report.Reject("LIVE_PREFIX", fmt.Sprintf("the group's own keys start with %[1]s{ and %[1]s#, "+
			"and live keys could too; use a prefix such as %[1]slive:", group))
	}
}
