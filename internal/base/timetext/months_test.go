package timetext_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

func TestWhichTextsAreMonths(t *testing.T) {
	for text, want := range map[string]int{
		"1 month":         1,
		" 2Months ":       2,
		"3mo":             3,
		"2 quarters":      6,
		"1 year 6 months": 18,
		"100y":            1200,
		"101 years":       0,
		"1m":              0,
		"1.5 months":      0,
		"1 month 2 days":  0,
		"month":           0,
		" ":               0,
		"":                0,
	} {
		if got, ok := timetext.ParseMonths(text); got != want || ok != (want > 0) {
			t.Errorf("%q gave %d, %t", text, got, ok)
		}
	}
}
