package csv

import "strings"

// splitter cuts text into rows and cells, by RFC 4180 and by what people write besides. A line may end in LF, CRLF or
// CR. Spaces may stand around a quoted cell. A quote in any other place is an ordinary character.
type splitter struct {
	separator byte
	// trims means that spaces around a cell only set the file out, and are no part of the cell.
	trims bool
	row   row
}

// row is what the splitter has made of one row. Its cells may borrow the text.
type row struct {
	cells   []string
	size    int    // in bytes, with the line's end
	lines   int64  // that the row takes
	padded  int    // how many cells have a space between them and the separator before
	problem string // why the row is bad, or ""; a bad row has no cells, and takes one line
}

const (
	unclosedQuote = "a cell starts with a double quote that is never closed"
	textAfterCell = `a quoted cell goes on after its closing quote; inside quotes, write a double quote as ""`
	escapedQuote  = textAfterCell + `, not as \" (in Spark, set the option escape to ")`
)

// unescaper gives the content of a quoted cell, whose line breaks are the same however the file's lines end.
var unescaper = strings.NewReplacer(`""`, `"`, "\r\n", "\n", "\r", "\n")

// split fills the row from the start of a text. It reports false if the text is empty, or if the row may go on beyond
// a text that is not the last.
func (s *splitter) split(text string, isLast bool) bool {
	s.row = row{cells: s.row.cells[:0], lines: 1}
	if text == "" {
		return false
	}

	for start := 0; ; {
		if start > 0 && strings.HasPrefix(text[start:], " ") {
			s.row.padded++
		}
		end, problem := s.addCell(text, start)
		switch {
		case end == len(text) && !isLast:
			return false
		case problem != "":
			s.row = row{cells: s.row.cells[:0], lines: 1, problem: problem}
			return s.endRow(text, findEnd(text, 0, '\n'), isLast)
		case end == len(text) || text[end] != s.separator:
			return s.endRow(text, end, isLast)
		}
		start = end + 1
	}
}

// endRow takes the line's end at an index into the row. It reports false if the rest of that may be yet to come.
func (s *splitter) endRow(text string, end int, isLast bool) bool {
	s.row.size = min(end+1, len(text))
	if strings.HasPrefix(text[end:], "\r\n") {
		s.row.size++
	}
	return isLast || end+1 < len(text)
}

// addCell adds the cell that starts at an index, and returns the index after the cell.
func (s *splitter) addCell(text string, start int) (end int, problem string) {
	if opening := s.skipSpaces(text, start); opening < len(text) && text[opening] == '"' {
		closing := findClosingQuote(text, opening)
		if closing < 0 {
			return len(text), unclosedQuote
		}

		content := text[opening+1 : closing]
		end = s.skipSpaces(text, closing+1)
		if findEnd(text, end, s.separator) == end {
			s.addQuoted(content)
			return end, ""
		}
		// In a cell such as "Big" boots, the quotes are text. That is not certain if they enclose a separator, or if
		// a backslash may escape the second, as in Spark's files.
		if strings.HasSuffix(content, `\`) {
			return end, escapedQuote
		}
		if findEnd(content, 0, s.separator) < len(content) {
			return end, textAfterCell
		}
	}

	end = findEnd(text, start, s.separator)
	cell := text[start:end]
	if s.trims {
		cell = strings.Trim(cell, " ")
	}
	s.row.cells = append(s.row.cells, cell)
	return end, ""
}

func (s *splitter) addQuoted(content string) {
	if strings.ContainsAny(content, "\"\r") {
		content = unescaper.Replace(content)
	}
	s.row.lines += int64(strings.Count(content, "\n"))
	s.row.cells = append(s.row.cells, content)
}

func (s *splitter) skipSpaces(text string, i int) int {
	for i < len(text) && text[i] == ' ' && s.separator != ' ' {
		i++
	}
	return i
}

// findEnd returns the index of the first separator or line's end from an index on, or the text's length.
func findEnd(text string, i int, separator byte) int {
	for i < len(text) && text[i] != separator && text[i] != '\n' && text[i] != '\r' {
		i++
	}
	return i
}

// findClosingQuote returns the index of the first quote after the opening one that is not doubled, or -1.
func findClosingQuote(text string, opening int) int {
	for i := opening + 1; ; i += len(`""`) {
		distance := strings.IndexByte(text[i:], '"')
		if distance < 0 {
			return -1
		}
		i += distance
		if !strings.HasPrefix(text[i:], `""`) {
			return i
		}
	}
}
