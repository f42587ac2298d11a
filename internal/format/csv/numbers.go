package csv

import (
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// marks is a set of decimal marks.
type marks uint8

const (
	point marks = 1 << iota
	comma
)

func (m marks) isOne() bool { return m == point || m == comma }

// characters returns the one decimal mark, and the mark that may group digits beside it.
func (m marks) characters() (decimal, grouping byte) {
	if m == comma {
		return ',', '.'
	}
	return '.', ','
}

// numberReader flags the cells that are numbers with a decimal comma, or with grouped digits.
//
// Most such cells have one reading. 1.234 and 1,234 have two, so the column's other cells decide: those at the start
// of the file, and those so far. Failing that, a comma is decimal if semicolons separate the cells, and otherwise the
// other columns at the start of the file decide, with a warning.
type numberReader struct {
	hasSemicolons bool
	inFile        marks // the decimal marks that the start of the file has shown
	columns       []numberColumn
	warn          func(message string)
}

type numberColumn struct {
	name  string
	shown marks // the decimal marks that its cells have shown

	// These describe the first cell with two readings that the column's other cells did not decide.
	guess     marks
	guessText string
	guessLine int64
	warned    bool

	warnedOfComma bool
}

func newNumberReader(l layout, warn func(message string)) numberReader {
	n := numberReader{hasSemicolons: l.splitter.separator == ';', warn: warn}
	for cell, name := range l.header.names() {
		c := numberColumn{name: name}
		for _, r := range l.data {
			if cell < len(r.cells) {
				_, shown := readings(r.cells[cell])
				c.shown |= shown
			}
		}
		n.inFile |= c.shown
		n.columns = append(n.columns, c)
	}
	return n
}

// countsDays reports whether most numbers at the start of a column could be a spreadsheet's dates. Seconds that count
// from 0 pass through the same range, so one number alone does not tell.
func (l layout) countsDays(cell int) bool {
	lead := 0
	for _, r := range l.data {
		if cell < 0 || cell >= len(r.cells) {
			continue
		}
		number := value.ParseNumber(strings.Replace(r.cells[cell], ",", ".", 1))
		if format.IsDayCount(number) {
			lead++
		} else if !number.IsNull() {
			lead--
		}
	}
	return lead > 0
}

// mark returns the value of a cell, flagged if it is a number that would not read as one otherwise.
func (n *numberReader) mark(v value.Value, cell int, line int64) value.Value {
	possible, shown := readings(v.Text)
	if possible == 0 {
		return v
	}

	c := &n.columns[cell]
	c.shown |= shown
	chosen := shown
	if shown == 0 {
		chosen = n.choose(c, v.Text, possible, line)
	} else if c.guess != 0 && c.guess != shown {
		n.warnOfGuess(c, fmt.Sprintf("but line %d has %.40s", line, v.Text))
	}

	isPlain := chosen == point && strings.Trim(v.Text, "0123456789+-.eE") == ""
	if chosen&possible == 0 || isPlain {
		return v
	}
	decimalMark, _ := chosen.characters()
	return value.Formatted(v.Text, decimalMark)
}

// choose returns the decimal mark for a cell that shows none, or 0 if the cell is to be no number.
func (n *numberReader) choose(c *numberColumn, text string, possible marks, line int64) marks {
	hasComma := strings.Contains(text, ",")
	if !hasComma && !strings.Contains(text, ".") {
		return point // only spaces or apostrophes group its digits
	}
	if c.shown.isOne() {
		return c.shown
	}

	chosen := point
	var doubt string
	switch {
	case n.hasSemicolons && hasComma && possible&comma != 0:
		chosen = comma
		if n.inFile == point {
			doubt = "although other columns have decimal points"
		}
	case n.inFile == comma:
		chosen = comma
		doubt = "since other columns have decimal commas"
	case hasComma && n.inFile != point:
		n.warnOfComma(c, text, line)
		return 0
	case n.hasSemicolons && n.inFile != point:
		doubt = "although semicolons between cells often go with points between thousands"
	}
	if c.shown != 0 {
		doubt = "but its column has both decimal points and decimal commas"
	}

	if c.guess == 0 && possible == point|comma {
		c.guess = chosen
		c.guessText = strings.Clone(text)
		c.guessLine = line
	}
	if c.guess != 0 && doubt != "" {
		n.warnOfGuess(c, doubt)
	}
	return chosen
}

func (n *numberReader) warnOfComma(c *numberColumn, text string, line int64) {
	if c.warnedOfComma {
		return
	}
	c.warnedOfComma = true
	n.warn(fmt.Sprintf("line %d: where a number is needed, %.40s in the column %.80q is NULL, since no other cell "+
		"shows what a comma means; save the file with no marks between thousands, and with decimal points",
		line, text, c.name))
}

func (n *numberReader) warnOfGuess(c *numberColumn, doubt string) {
	if c.warned {
		return
	}
	c.warned = true
	decimalMark, _ := c.guess.characters()
	n.warn(fmt.Sprintf("line %d: where a number is needed, %s in the column %.80q is read as %s, %s; "+
		"save the file with no marks between thousands, and with one kind of decimal mark",
		c.guessLine, c.guessText, c.name, value.Formatted(c.guessText, decimalMark).Number(), doubt))
}

// readings returns the decimal marks with which a text is a number, and the mark that it shows to be the decimal one,
// if any. Both are empty for plain digits, which need no help.
func readings(text string) (possible, shown marks) {
	text = strings.Trim(text, " ")
	if text != "" && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	digits := countDigits(text)
	if digits == 0 || digits == len(text) {
		return 0, 0
	}

	for _, m := range [...]marks{point, comma} {
		if fits, hasFraction := isNumber(text, digits, m); fits {
			possible |= m
			if hasFraction {
				shown = m
			}
		}
	}
	if !possible.isOne() {
		return possible, 0
	}
	return possible, shown
}

// isNumber reports whether a text, which starts with so many digits, is a number with one decimal mark.
func isNumber(text string, digits int, m marks) (fits, hasFraction bool) {
	decimalMark, groupingMark := m.characters()
	rest := text[digits:]
	if digits <= groupDigits && text[0] != '0' {
		rest = skipGroups(rest, groupingMark)
	}
	if rest == "" {
		return true, false
	}

	places := countDigits(rest[1:])
	if rest[0] != decimalMark || places == 0 {
		return false, false
	}
	exponent := rest[1+places:]
	return exponent == "" || isExponent(exponent), true
}

func isExponent(text string) bool {
	return (text[0] == 'e' || text[0] == 'E') && !value.ParseNumber("1"+text).IsNull()
}

const groupDigits = 3

// skipGroups returns what follows the groups of digits at the start of a text, which all have one mark before them.
func skipGroups(text string, groupingMark byte) string {
	for _, mark := range [...]string{string(groupingMark), " ", "\u00a0", "\u202f", "'", "’"} {
		rest := text
		for strings.HasPrefix(rest, mark) && countDigits(rest[len(mark):]) == groupDigits {
			rest = rest[len(mark)+groupDigits:]
		}
		if len(rest) < len(text) {
			return rest
		}
	}
	return text
}

func countDigits(text string) (digits int) {
	for digits < len(text) && text[digits]-'0' <= 9 {
		digits++
	}
	return digits
}
