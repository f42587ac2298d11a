package generate

import (
	"bufio"
	"io"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

type lineSink struct{ out *bufio.Writer }

// Lines returns a Sink that writes JSON Lines.
func Lines(w io.Writer) Sink { return lineSink{bufio.NewWriterSize(w, 64<<10)} }

func (l lineSink) Write(e clickstream.Event) error {
	_, _ = l.out.Write(e.Value) // the next call returns the same error
	return l.out.WriteByte('\n')
}

func (l lineSink) Pause() error { return l.out.Flush() }

func (l lineSink) Close() error { return l.out.Flush() }
