package pipeline

import (
	"cmp"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// ShownQuery returns the SQL for others to read. It lacks the comments, which may say what the plan does not.
// Where KEY and GAP stand for the query, it is the query that they stand for.
func (p *Pipeline) ShownQuery() string {
	if p.sql != "" {
		return parse.WithoutComments(p.sql)
	}
	key := parse.WithoutComments(p.Query.Key)
	return fmt.Sprintf("SELECT %s, count(*) AS events\nFROM events\nGROUP BY %s, SESSION('%s')",
		cmp.Or(key, "_key AS key"), cmp.Or(key, "_key"), timetext.FormatDuration(p.Query.Gap))
}
