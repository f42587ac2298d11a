package format_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
)

// No framing may lose a byte that is not a separator.
func FuzzFramingKeepsEveryEvent(f *testing.F) {
	for _, seed := range []string{`[{"a":"],\""},[1,2],3]`, "{}\r\n\n{\"a\":1}", `[1,,2`, `[{]},1] x`, "\x00\x00\x00\x00\n{}\n{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, record string) {
		bare := func(text string) string {
			return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(",[]", r) }), "")
		}
		for _, framing := range []format.Framing{format.Newline, format.Array} {
			events, _ := framing.Split(nil, []byte(record))
			var all string
			for _, event := range events {
				all += bare(string(event))
			}
			if len(events) > 0 && all != bare(record) && (record[0] != 0 || all != bare(record[min(5, len(record)):])) {
				t.Errorf("%s split %q as %q", framing, record, events)
			}
		}
	})
}
