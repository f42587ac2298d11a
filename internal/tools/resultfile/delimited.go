package resultfile

import (
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"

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
	case json[0] == '{' || json[0] == '[':
		return appendQuoted(dst, disarmJSON(json))
	}
	return append(dst, json...)
}

// appendQuoted appends a cell to its line, in quotes if it is empty or if a program could take a part of it for a
// separator. A spreadsheet that expects another separator takes the whole line for one cell. If the line starts with a
// negative number, the quotes keep that cell from being a formula, such as -1,5+A1.
func appendQuoted(line []byte, text string) []byte {
	followsMinus := len(line) > 0 && line[0] == '-'
	if text != "" && !followsMinus && !strings.ContainsAny(text, "\",;|\t\r\n ") {
		return append(line, text...)
	}
	line = append(line, '"')
	line = append(line, strings.ReplaceAll(text, `"`, `""`)...)
	return append(line, '"')
}

// formulaStarts has the characters that begin a formula, with the wide forms that East Asian spreadsheets also take.
const formulaStarts = "=+-@＝＋－＠"

var negativeNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-(\d+([.,]\d+)?|\.\d+)([eE][-+]?\d+)?$`)
})

// cellBreaks has the characters at which a spreadsheet ends a cell, even inside our quotes, if it expects another
// separator. Excel expects semicolons wherever commas are decimal.
const cellBreaks = ";\t\r\n"

// disarm puts an apostrophe before text that a spreadsheet could take for a formula, and before each such part that
// follows one of the cellBreaks. A negative number is left alone even as text, since every cell that was read from CSV
// is text.
func disarm(text string) string {
	if text == "" || text[0] == '-' && negativeNumber().MatchString(text) {
		return text
	}
	var safe strings.Builder
	if text[0] == '\t' || text[0] == '\r' || startsFormula(strings.TrimLeftFunc(text, isUnseen)) {
		safe.WriteByte('\'')
	} else if !strings.ContainsAny(text, cellBreaks) {
		return text
	}

	for {
		end := strings.IndexAny(text, cellBreaks) + 1
		if end == 0 {
			return safe.String() + text
		}
		safe.WriteString(text[:end])
		text = text[end:]
		if startsFormula(text) {
			safe.WriteByte('\'')
		}
	}
}

// disarmJSON escapes each semicolon that a formula follows. JSON has a semicolon only inside a string, so its meaning
// stays, and compact JSON has none of the other cellBreaks.
func disarmJSON(json string) string {
	var safe strings.Builder
	for {
		before, after, found := strings.Cut(json, ";")
		if !found {
			return safe.String() + json
		}
		safe.WriteString(before)
		if startsFormula(after) {
			safe.WriteString(`\u003b`)
		} else {
			safe.WriteByte(';')
		}
		json = after
	}
}

// startsFormula reports whether text starts as a formula does, after any quotes and unseen characters. It looks no
// further than the first of the cellBreaks.
func startsFormula(text string) bool {
	for _, r := range text {
		if r != '"' && !isUnseen(r) || strings.ContainsRune(cellBreaks, r) {
			return strings.ContainsRune(formulaStarts, r)
		}
	}
	return false
}

func isUnseen(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
