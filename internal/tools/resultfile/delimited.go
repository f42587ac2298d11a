package resultfile

import (
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// delimited writes CSV or TSV. NULL is an empty cell, an object or an array is JSON, and the window is two columns.
type delimited struct{ separator byte }

// cellSource says where the cells of one of a file's columns come from.
type cellSource struct {
	column int
	member string // of the window, or "" for the column itself
}

func (d delimited) write(out io.Writer, t *table) error {
	if err := t.eachRow(func([]string) error { return nil }); err != nil { // this finds the columns
		return err
	}

	var sources []cellSource
	for _, index := range t.order() {
		if t.columns[index].declared == format.WindowType {
			sources = append(sources, cellSource{column: index, member: "start"}, cellSource{column: index, member: "end"})
		} else {
			sources = append(sources, cellSource{column: index})
		}
	}

	var line []byte
	names := nameSet{}
	for _, source := range sources {
		name := t.columns[source.column].name
		if source.member != "" {
			name += "." + source.member
		}
		line = append(appendQuoted(line, names.claim(disarm(name))), d.separator)
	}
	if err := writeLine(out, line); err != nil {
		return err
	}

	return t.eachRow(func(cells []string) error {
		line = line[:0]
		for _, source := range sources {
			line = append(source.appendCell(line, cells[source.column]), d.separator)
		}
		return writeLine(out, line)
	})
}

// writeLine writes cells that each end in a separator.
func writeLine(out io.Writer, line []byte) error {
	line[len(line)-1] = '\n'
	_, err := out.Write(line)
	return err
}

func (s cellSource) appendCell(dst []byte, json string) []byte {
	switch {
	case json == format.Null:
		return dst
	case s.member != "":
		return append(dst, format.Enter(value.JSON(json), format.Step{Name: s.member}).Text...)
	case json[0] == '"':
		return appendQuoted(dst, disarm(format.Unquote(json)))
	}
	return appendQuoted(dst, json)
}

// appendQuoted appends a cell, in quotes if it is empty or if a program could take a part of it for a separator.
func appendQuoted(dst []byte, text string) []byte {
	if text != "" && !strings.ContainsAny(text, "\",;|\t\r\n ") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(text, `"`, `""`)...)
	return append(dst, '"')
}

// formulaStarts has the characters that begin a formula, with the wide forms that East Asian spreadsheets also take.
const formulaStarts = "=+-@＝＋－＠"

var negativeNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-(\d+([.,]\d+)?|\.\d+)([eE][-+]?\d+)?$`)
})

// disarm puts an apostrophe before text that a spreadsheet could take for a formula. A negative number is left alone
// even as text, since every cell that was read from CSV is text.
func disarm(text string) string {
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	startsFormula := strings.ContainsRune(formulaStarts, first) && !negativeNumber().MatchString(text)
	if startsFormula || strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\r") {
		return "'" + text
	}
	return text
}
