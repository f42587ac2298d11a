package plan

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

func TestKeyFieldsAreOfThePartsThatDependOnFieldsAlone(t *testing.T) {
	const count = "SELECT count(*) FROM e"
	for sql, want := range map[string]string{
		count + " GROUP BY a, coalesce(b, c.d, 'none'), SESSION('1m')": "[[a] [b c.d]]",
		count + " GROUP BY a, coalesce(b, hour(_time)), TUMBLE('1d')":  "[[a]]",

		"SELECT a FROM e": "[]",
	} {
		plan, err := Compile(Request{Query: parse.Text{SQL: sql}, DedupBy: parse.Text{SQL: "id"}})
		if err != nil {
			t.Errorf("%s: %v", sql, err)
			continue
		}
		if got := fmt.Sprint(plan.KeyFields()); got != want {
			t.Errorf("%s has the key's fields %s", sql, got)
		}
	}
}
