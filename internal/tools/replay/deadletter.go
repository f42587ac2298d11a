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

// origin is where a record is in the input.
type origin struct {
	file     string
	line     int64 // from 1, or 0 for a row between two stages
	isBinary bool  // the file has no lines, and line counts its records
	event    int   // as in record.Record
}

func (o origin) String() string {
	text := o.file
	if o.isBinary {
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
	if o.isBinary {
		unit = "record"
	}
	text := fmt.Sprintf(`{"file":%s,"%s":%d`, quoteJSON(o.file), unit, o.line)
	if o.event > 0 {
		text += fmt.Sprint(`,"event":`, o.event)
	}
	return text + "}"
}

func quoteJSON(s string) []byte { return value.AppendQuoted(nil, s) }

// deadLetterWriter writes dead letters as JSON Lines. A write error shows at the next flush.
type deadLetterWriter struct {
	out *bufio.Writer // nil if dead letters are not kept
}

// newDeadLetterWriter returns a writer that discards everything if w is nil.
func newDeadLetterWriter(w io.Writer) *deadLetterWriter {
	if w == nil {
		return &deadLetterWriter{}
	}
	return &deadLetterWriter{out: bufio.NewWriter(w)}
}

// write keeps a record as text if JSON can hold it exactly, and otherwise as base64.
func (d *deadLetterWriter) write(why record.Rejection, from origin, rec []byte) {
	if d.out == nil {
		return
	}
	if !utf8.Valid(rec) {
		_ = d.writeStreamed(why, from, func(w io.Writer) error {
			_, err := w.Write(rec)
			return err
		})
		return
	}
	d.writeHeader(why, from)
	fmt.Fprintf(d.out, `"record":%s}`+"\n", quoteJSON(value.Borrow(rec)))
}

// writeStreamed keeps, as base64, a record that need not fit in memory. It always calls copyRecord.
func (d *deadLetterWriter) writeStreamed(why record.Rejection, from origin, copyRecord func(io.Writer) error) error {
	if d.out == nil {
		return copyRecord(io.Discard)
	}

	d.writeHeader(why, from)
	fmt.Fprint(d.out, `"record_base64":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, d.out)
	copyErr := copyRecord(encoder)
	closeErr := encoder.Close()
	fmt.Fprint(d.out, "\"}\n")
	return errors.Join(copyErr, closeErr)
}

func (d *deadLetterWriter) writeHeader(why record.Rejection, from origin) {
	fmt.Fprintf(d.out, `{"reason":"%s","detail":%s,"origin":%s,`, why.Reason, quoteJSON(why.Detail), from.json())
}

func (d *deadLetterWriter) flush() error {
	if d.out == nil {
		return nil
	}
	return d.out.Flush()
}
