package collate_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
)

func TestTheOrderFollowsFromAllOfAKeysValues(t *testing.T) {
	text := value.String
	for want, values := range map[string][]value.Value{
		"[9 10 ]":     {value.Null, text("10"), text("9")},
		"[10 9 a]":    {text("a"), text("9"), text("10")},
		"[9 10 11 a]": {text("a"), value.Int(11), text("10"), text("9")},
	} {
		var kinds collate.Kinds
		for _, v := range values {
			kinds.Observe(0, v)
		}
		asText := kinds.AsText().Has(0)
		slices.SortFunc(values, func(a, b value.Value) int {
			return collate.Compare(collate.Normalize(a, asText), collate.Normalize(b, asText), false, false)
		})
		if got := fmt.Sprint(values); got != want {
			t.Errorf("the order is %s, want %s", got, want)
		}
	}
}
