package replay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"
)

// Flaws lists what --strict does not allow, with the likeliest cause of the others first: unknown fields, bad and late
// records, and values that counted as NULL.
func (s Summary) Flaws() (flaws []string) {
	for _, missing := range s.MissingFields {
		flaw := "no record has the field " + missing.Field
		if missing.Nearest != "" {
			flaw += " (did you mean " + missing.Nearest + "?)"
		}
		flaws = append(flaws, flaw)
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Rejections)) {
		count := english.Plural(int(s.Rejections[reason]), "record was", "records were")
		flaws = append(flaws, fmt.Sprintf("%s rejected as %s", count, reason))
	}
	if s.Losses > 0 {
		count := english.Plural(int(s.Losses), "value", "")
		flaws = append(flaws, fmt.Sprintf("%s counted as NULL (first %s)", count, s.FirstLoss))
	}
	return flaws
}
