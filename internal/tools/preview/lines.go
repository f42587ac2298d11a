package preview

import (
	"bufio"
	"io"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

type lines struct {
	*bufio.Writer
	onTerminal bool
}

// NewLines returns a Printer of JSON Lines. For a terminal it also escapes the
// control characters that JSON allows in a string.
func NewLines(w io.Writer, onTerminal bool) Printer {
	return lines{bufio.NewWriterSize(w, 64<<10), onTerminal}
}

func (l lines) Print(results *format.Results) {
	if !l.onTerminal {
		_, _ = l.Write(json.AppendLines(l.AvailableBuffer(), results))
		return
	}
	for i := range results.Len() {
		_, _ = l.WriteString(terminal.Printable(string(json.AppendResult(nil, results, i))))
		_ = l.WriteByte('\n')
	}
}
