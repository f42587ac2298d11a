package preview

import (
	"bufio"
	"io"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/engine"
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

func (l lines) Print(r *engine.Result) {
	if l.onTerminal {
		_, _ = l.WriteString(terminal.Printable(string(r.Object)))
	} else {
		_, _ = l.Write(r.Object)
	}
	_ = l.WriteByte('\n')
}
