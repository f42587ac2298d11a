package replay

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

type origin struct {
	file   string
	line   int64 // from 1, or 0 for a row between two stages
	binary bool  // the file has no lines, and line counts its records
	event  int   // as in format.Record
}

func (o origin) String() string {
	text := o.file
	if o.binary {
		text += fmt.Sprint(", record ", o.line)
	} else if o.line > 0 {
		text += fmt.Sprint(":", o.line)
	}
	if o.event > 0 {
		text += fmt.Sprint(", event ", o.event)
	}
	return text
}

func (o origin) json() string {
	unit := "line"
	if o.binary {
		unit = "record"
	}
	text := fmt.Sprintf(`{"file":%s,"%s":%d`, quoted(o.file), unit, o.line)
	if o.event > 0 {
		text += fmt.Sprint(`,"event":`, o.event)
	}
	return text + "}"
}

// letterWriter writes dead letters as JSON Lines. A write error shows at the
// next flush.
type letterWriter struct {
	out *bufio.Writer // nil if dead letters are not kept
}

func newLetterWriter(w io.Writer) *letterWriter {
	if w == nil {
		return &letterWriter{}
	}
	return &letterWriter{bufio.NewWriter(w)}
}

func quoted(s string) []byte { return value.AppendQuoted(nil, s) }

func (l *letterWriter) begin(why record.Rejection, from origin) {
	fmt.Fprintf(l.out, `{"reason":"%s","detail":%s,"origin":%s,`, why.Reason, quoted(why.Detail), from.json())
}

// write keeps a record as text if JSON can hold it exactly, and else as base64.
func (l *letterWriter) write(why record.Rejection, from origin, record []byte) {
	switch {
	case l.out == nil:
	case utf8.Valid(record):
		l.begin(why, from)
		fmt.Fprintf(l.out, `"record":%s}`+"\n", quoted(value.Borrow(record)))
	default:
		_ = l.writeStream(why, from, func(w io.Writer) error {
			_, err := w.Write(record)
			return err
		})
	}
}

func (l *letterWriter) writeStream(why record.Rejection, from origin, copyRecord func(io.Writer) error) error {
	if l.out == nil {
		return copyRecord(io.Discard)
	}
	l.begin(why, from)
	fmt.Fprint(l.out, `"record_base64":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, l.out)
	defer fmt.Fprint(l.out, "\"}\n")
	return errors.Join(copyRecord(encoder), encoder.Close())
}

func (l *letterWriter) flush() error {
	if l.out == nil {
		return nil
	}
	return l.out.Flush()
}
