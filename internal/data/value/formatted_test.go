package value_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestAFormattedNumberKeepsItsTextAndReadsAsItsNumber(t *testing.T) {
	for _, test := range []struct {
		text        string
		decimalMark byte
		want        string
	}{
		{"1,50", ',', "1.5"},
		{"-1.234,5", ',', "-1234.5"},
		{"1\u00a0234", ',', "1234"},
		{"1,5E+03", ',', "1500"},
		{"1,234.5", '.', "1234.5"},
	} {
		v := value.Formatted(test.text, test.decimalMark)
		exact, isExact := v.Decimal()
		if !isExact || exact.String() != test.want || !value.Equal(v.Number(), value.ParseNumber(test.want)) {
			t.Errorf("%q reads as %s and as %s, want %s", test.text, exact, v.Number(), test.want)
		}
		if string(v.AppendKey(nil)) != test.text || v.IsRepaired() || !value.Equal(v, value.String(test.text)) {
			t.Errorf("%q is not its own text: %#v", test.text, v)
		}
	}
}
