package csv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sessionizer/sessionizer/internal/format"
)

// maxSampleRows is how many rows that are not empty decide a file's layout.
const maxSampleRows = 200

// separators are those that a file may have without saying so. Of those that fit equally, the first counts.
const separators = ",;\t|"

// separatorLine matches the first line from which Excel takes the separator.
var separatorLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^"?(?i:sep)=([\t !#-~])"?[,;\t]*(\r\n|\r|\n)`)
})

// layout is one way of reading a file.
type layout struct {
	splitter splitter
	header   sampleRow
	data     []sampleRow // the first rows below the header
	named    int         // how many of the wanted names the header has
	regular  int         // how many rows have as many cells as a header of several, which counts too
	// hasTableAbove means that what stands above the header looks like another header and its rows.
	hasTableAbove bool
}

// sampleRow is a row at the start of a file.
type sampleRow struct {
	row
	end      int   // the index after the row
	nextLine int64 // the line after the row
}

// findLayout chooses the separator that gives a header with the most wanted names, and then the most regular rows.
// The head is the start of a file, and isWhole says that no more follows.
func findLayout(head string, isWhole bool, wanted []string) (layout, error) {
	candidates := separators
	start := sampleRow{nextLine: 1}
	if match := separatorLine().FindStringSubmatch(head); match != nil {
		candidates = match[1]
		start = sampleRow{end: len(match[0]), nextLine: 2}
	}

	var layouts []layout
	for _, separator := range []byte(candidates) {
		s := splitter{separator: separator}
		if rows := sample(s, head, isWhole, start); len(rows) > 0 {
			layouts = append(layouts, newLayout(s, rows, wanted))
		}
	}
	if len(layouts) == 0 {
		return layout{}, explainNoRows(head[start.end:], isWhole)
	}

	slices.SortStableFunc(layouts, compareLayouts)
	best := layouts[0]
	if len(layouts) > 1 && best.regular > 0 && compareLayouts(best, layouts[1]) == 0 {
		return layout{}, fmt.Errorf("line %d: the cells could be separated by %s or by %s; "+
			"say which in a first line such as sep=%c", best.header.nextLine-1, separatorName(best.splitter.separator),
			separatorName(layouts[1].splitter.separator), best.splitter.separator)
	}
	return best, nil
}

// compareLayouts puts the better layout first.
func compareLayouts(a, b layout) int {
	return cmp.Or(b.named-a.named, b.regular-a.regular, b.header.width()-a.header.width())
}

func explainNoRows(head string, isWhole bool) error {
	switch {
	case !isWhole:
		return fmt.Errorf("no header ends within its first %d KiB", readBytes>>10)
	case strings.Trim(head, separators+"\" \r\n") != "":
		return errors.New("it has no header that can be read; is a closing quote missing?")
	}
	return io.EOF
}

// sample returns the first rows after a place that are neither empty nor bad.
func sample(s splitter, head string, isWhole bool, at sampleRow) (rows []sampleRow) {
	for bad := 0; len(rows)+bad < maxSampleRows && s.split(head[at.end:], isWhole); {
		at = sampleRow{row: s.row, end: at.end + s.row.size, nextLine: at.nextLine + s.row.lines}
		if at.problem != "" {
			bad++
		} else if !areBlank(at.cells) {
			at.cells = slices.Clone(at.cells)
			rows = append(rows, at)
		}
	}
	return rows
}

func newLayout(s splitter, rows []sampleRow, wanted []string) layout {
	at := findHeader(rows, wanted)
	l := layout{splitter: s, header: rows[at], data: rows[at+1:], named: rows[at].count(wanted)}
	l.splitter.trims = l.header.padded > 0 && l.header.padded >= l.header.width()-1
	if l.splitter.trims {
		for i, cell := range l.header.cells {
			l.header.cells[i] = strings.Trim(cell, " ")
		}
	}

	for i := 1; i < at && !l.hasTableAbove; i++ {
		above := rows[i-1]
		l.hasTableAbove = above.width() > 1 && len(above.cells) == len(rows[i].cells) && above.count(wanted) > 0
	}
	for _, r := range rows[at:] {
		if len(r.cells) > 1 && len(r.cells) == len(l.header.cells) {
			l.regular++
		}
	}
	return l
}

// findHeader returns the index of the first row that has the most wanted names. If no row has any, the header is the
// first row that is as wide as most rows are. What stands above the header is a title, even a lone wanted name.
func findHeader(rows []sampleRow, wanted []string) int {
	header := 0
	mostNames := 0
	for i, r := range rows {
		names := r.count(wanted)
		followsTitle := names == mostNames && rows[header].width() == 1 && r.width() > 1
		if names > mostNames || followsTitle {
			header = i
			mostNames = names
		}
	}
	if mostNames > 0 {
		return header
	}

	rowsOfWidth := map[int]int{}
	usual := 0
	for _, r := range rows {
		rowsOfWidth[r.width()]++
		if rowsOfWidth[r.width()] >= rowsOfWidth[usual] {
			usual = r.width()
		}
	}
	return slices.IndexFunc(rows, func(r sampleRow) bool { return r.width() >= usual })
}

// width returns the number of cells up to the last that is not blank.
func (r sampleRow) width() int {
	width := len(r.cells)
	for width > 0 && areBlank(r.cells[width-1:width]) {
		width--
	}
	return width
}

// names returns the names that the row would give to the columns.
func (r sampleRow) names() (names []string) {
	for _, cell := range r.cells[:r.width()] {
		name, _ := toUTF8(cell)
		names = append(names, strings.TrimSpace(strings.TrimPrefix(name, format.ByteOrderMark)))
	}
	return names
}

// count returns how many of some names the row has.
func (r sampleRow) count(wanted []string) (found int) {
	names := r.names()
	for _, name := range wanted {
		if slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) }) {
			found++
		}
	}
	return found
}

func separatorName(separator byte) string {
	switch separator {
	case ',':
		return "a comma"
	case ';':
		return "a semicolon"
	case '\t':
		return "a tab"
	}
	return fmt.Sprintf("%q", string(separator))
}
