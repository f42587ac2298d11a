package format

import (
	"bytes"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/value"
)

// textReader is the Reader of RawString.
type textReader struct{ root *Selection }

func (r textReader) Read(data []byte, row *Row) *Rejection {
	line := bytes.TrimRight(bytes.TrimPrefix(data, []byte(byteOrderMark)), "\r\n")
	switch {
	case len(bytes.TrimSpace(line)) == 0:
		return &blank
	case hasPrefix(line) || !utf8.Valid(line):
		return &Rejection{InvalidText, "the record is not text in UTF-8"}
	}
	text := value.Borrow(line)
	row.SetAll(r.root.Members[ValueField], value.String(text))
	if r.root.Wanted() {
		row.Text = append(value.AppendQuoted(append(row.Text, `{"`+ValueField+`":`...), text), '}')
		row.Set(r.root, value.JSON(row.Since(0)))
	}
	return nil
}
