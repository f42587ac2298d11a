package notice

import (
	"fmt"

	"github.com/sessionizer/sessionizer/internal/task"
)

// SplitKeys warns of keys that have turned up in two partitions.
func (l *Log) SplitKeys(found []task.SplitKey) {
	for _, split := range found {
		l.Warn("a key has events in two partitions, and with no shuffle it has separate results in each; "+
			"start afresh with SESSIONIZER_SHUFFLE=auto, or have all producers partition alike",
			"key", fmt.Sprintf("%.200s", split.Key), "partition", fmt.Sprint(split.First, " and ", split.Second))
	}
}
