package generate

import (
	"bufio"
	"io"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

type lines struct{ out *bufio.Writer }

// Lines returns a Sink that writes JSON Lines.
func Lines(w io.Writer) Sink { return lines{bufio.NewWriterSize(w, 64<<10)} }

func (l lines) Write(e clickstream.Event) error {
	_, _ = l.out.Write(e.Value) // an error sticks
	return l.out.WriteByte('\n')
}

func (l lines) Pause() error { return l.out.Flush() }

func (l lines) Close() error { return l.out.Flush() }
