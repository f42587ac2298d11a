package format

import (
	"bytes"
	"unicode"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// textReader is the Reader of RawString.
type textReader struct{ root *Selection }

func (r textReader) Read(data []byte, row *Row) *record.Rejection {
	line := bytes.TrimRight(bytes.TrimPrefix(data, []byte(byteOrderMark)), "\r\n")
	switch {
	case len(bytes.TrimSpace(line)) == 0:
		return &blank
	case hasPrefix(line):
		return &notText
	}
	text := value.FromUTF8(value.Borrow(line))
	if text.IsRepaired() && bytes.ContainsFunc(line, isBinary) {
		return &notText
	}
	row.SetAll(r.root.Members[ValueField], text)
	if r.root.Wanted() {
		row.Text = append(value.AppendQuoted(append(row.Text, `{"`+ValueField+`":`...), text.Text), '}')
		row.Set(r.root, value.JSON(row.Since(0)).RepairedIf(text.IsRepaired()))
	}
	return nil
}

var notText = record.Rejection{Reason: record.InvalidText, Detail: "the record is binary, not text"}

// isBinary reports whether a character is a control that text in no encoding has.
func isBinary(r rune) bool {
	const escape = 0x1b // starts a terminal's colours
	return r < ' ' && !unicode.IsSpace(r) && r != escape
}
