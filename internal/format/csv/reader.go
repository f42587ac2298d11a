// Package csv reads tables of delimited text, as people and their spreadsheets save them.
//
// The start of a file decides its separator and its header (layout.go). A cell is text as it is written, and an empty
// cell is NULL. A cell such as 1,50 also reads as a number where one is needed (numbers.go). A row with too few cells
// ends in NULLs, with a warning, and a row with too many is bad. Empty rows and repeats of the header are skipped.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding/charmap"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
)

// readBytes is the least that is read at once. The first such part of a file decides its layout.
const readBytes = 256 << 10

// wholeRow stands for the cell of the empty path.
const wholeRow = format.NoColumn - 1

// Reader is the format.RowReader of delimited text.
type Reader struct {
	source io.Reader
	unread bytes.Buffer
	atEnd  bool  // the source has no more
	line   int64 // on which the unread text starts

	splitter splitter
	header   []string // the cells as they are written
	names    []string // of the columns, up to the last that has one
	cells    []int    // for each path, the index of its cell, or format.NoColumn, or wholeRow
	numbers  numberReader
	// isRegular means that most rows at the start of the file have as many cells as the header.
	isRegular    bool
	hasDayCounts bool

	rows           *format.Rows
	object         []byte // a buffer for a whole row
	warn           func(message string)
	sawOtherText   bool // some cell was not UTF-8
	sawOddWidth    bool // some row's cells may be in the wrong columns
	sawOtherHeader bool
	sawJoinedRows  bool // stray quotes may have made one row of several
}

// Open reads the header of a file, which may be compressed. It returns io.EOF for a file that has no row at all. The
// Reader calls warn if it has had to choose between two readings, at most once for each cause and column.
func Open(file io.Reader, paths []format.Path, warn func(message string)) (*Reader, error) {
	source, err := recordfile.OpenText(file)
	if err != nil {
		return nil, err
	}
	r := &Reader{source: source, rows: format.NewRows(len(paths)), warn: warn}
	if err := r.fill(); err != nil {
		return nil, err
	}

	found, err := findLayout(r.unread.String(), r.atEnd, columnNames(paths))
	if err != nil {
		return nil, err
	}

	r.splitter = found.splitter
	r.header = found.header.cells
	r.names = found.header.names()
	r.line = found.header.nextLine
	r.unread.Next(found.header.end)
	r.numbers = newNumberReader(found, warn)
	r.isRegular = 2*found.regular > len(found.data)+1
	if found.hasTableAbove {
		warn(fmt.Sprintf("line %d is taken for the header, so the rows above it are left out; "+
			"if they belong to the table, give the file one header", r.line-1))
	}
	err = r.findCells(paths)
	r.hasDayCounts = slices.ContainsFunc(r.cells, found.countsDays)
	return r, err
}

// IsHeader reports whether a line has several cells, of which one names one of some paths.
func IsHeader(line string, paths []format.Path) bool {
	found, err := findLayout(line, true, columnNames(paths))
	return err == nil && found.named > 0 && found.header.width() > 1
}

// HasDayCounts reports whether the column of some path starts with numbers that could be a spreadsheet's dates.
func (r *Reader) HasDayCounts() bool { return r.hasDayCounts }

func columnNames(paths []format.Path) (names []string) {
	for _, path := range paths {
		if len(path) > 0 {
			names = append(names, columnName(path))
		}
	}
	return names
}

// columnName returns the name that a path has in a header, where an export has flattened a.b into one column.
func columnName(path format.Path) string {
	var name strings.Builder
	for i, step := range path {
		switch {
		case step.IsIndex:
			fmt.Fprintf(&name, "[%d]", step.Index)
		case i > 0:
			name.WriteString("." + step.Name)
		default:
			name.WriteString(step.Name)
		}
	}
	return name.String()
}

func (r *Reader) findCells(paths []format.Path) error {
	for _, path := range paths {
		cell := wholeRow
		var err error
		if len(path) > 0 {
			cell, err = format.FindColumn(r.names, columnName(path))
		} else {
			err = r.checkNamesDiffer()
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", r.line-1, err)
		}
		r.cells = append(r.cells, cell)
	}
	return nil
}

func (r *Reader) checkNamesDiffer() error {
	seen := map[string]bool{}
	for _, name := range r.names {
		if seen[name] {
			_, err := format.FindColumn(r.names, name)
			return err
		}
		seen[name] = name != ""
	}
	return nil
}

// Has implements format.RowReader.
func (r *Reader) Has(path int) bool { return r.cells[path] != format.NoColumn }

// HasSeen implements format.RowReader.
func (r *Reader) HasSeen(path int) bool { return r.Has(path) }

// Names implements format.RowReader.
func (r *Reader) Names() (names []string) {
	for _, name := range r.names {
		if name != "" {
			names = append(names, format.Path{{Name: name}}.String())
		}
	}
	return names
}

// fill reads more of the source. It at least doubles the unread text, so that a long row is split only a few times.
func (r *Reader) fill() error {
	_, err := io.CopyN(&r.unread, r.source, int64(max(readBytes, r.unread.Len())))
	if errors.Is(err, io.EOF) {
		r.atEnd = true
		return nil
	}
	return err
}

// Read implements format.RowReader.
func (r *Reader) Read() (*format.Rows, error) {
	r.rows.Reset()
	for !r.rows.IsFull() {
		if err := r.readRow(); err != nil {
			return r.rows, err
		}
	}
	return r.rows, nil
}

// readRow adds the next row to the rows, unless that row is one to skip.
func (r *Reader) readRow() error {
	if err := r.splitRow(); err != nil {
		return err
	}
	row := &r.splitter.row
	text := strings.TrimRight(value.Borrow(r.unread.Next(row.size)), "\r\n")
	line := r.line
	r.line += row.lines

	detail := row.problem
	if len(row.cells) > len(r.header) && !areBlank(row.cells[len(r.names):]) {
		detail = fmt.Sprintf("it has %d cells, and the header has %d; put double quotes around a cell that holds %s",
			len(row.cells), len(r.header), separatorName(r.splitter.separator))
	}
	if detail != "" {
		return &format.BadRow{Line: line, Detail: detail, Text: strings.Clone(text)}
	}
	if areBlank(row.cells) || r.isHeader(row.cells) {
		return nil
	}

	r.warnOfShift(row.cells, line)
	r.warnOfJoin(text, line)
	r.rows.Places = append(r.rows.Places, line)
	r.rows.Texts.Append(value.String(text))
	for i, cell := range r.cells {
		if cell == wholeRow {
			r.rows.Columns[i].Append(r.objectOf(row.cells, line))
		} else {
			r.rows.Columns[i].Append(r.numbers.mark(r.textOf(row.cells, cell, line), cell, line))
		}
	}
	return nil
}

// splitRow has the splitter split the next row, and reads as far as it must.
func (r *Reader) splitRow() error {
	for !r.splitter.split(value.Borrow(r.unread.Bytes()), r.atEnd) {
		if r.atEnd {
			return io.EOF
		}
		if r.unread.Len() > record.MaxBytes {
			return fmt.Errorf("line %d: the row is over the limit of 16 MiB; is a closing quote missing?", r.line)
		}
		if err := r.fill(); err != nil {
			return err
		}
	}
	return nil
}

// isHeader reports whether a row repeats the header, as where files have been joined. In a file of one column, such a
// row could as well be data.
func (r *Reader) isHeader(cells []string) bool {
	return len(r.names) > 1 && slices.Equal(cells[1:], r.header[1:]) &&
		strings.TrimPrefix(cells[0], format.ByteOrderMark) == r.header[0]
}

// warnOfShift warns of the first row whose cells may be in the wrong columns, for each of two causes.
func (r *Reader) warnOfShift(cells []string, line int64) {
	hasOddWidth := len(cells) < len(r.names) || len(cells) > len(r.header) && r.isRegular
	if hasOddWidth && !r.sawOddWidth {
		r.sawOddWidth = true
		r.warn(fmt.Sprintf("line %d has %s, and the header has %d, so a value may be missing or in the wrong column; "+
			"put %s between cells, and double quotes around a cell that holds one or a line break",
			line, english.Plural(len(cells), "cell", ""), len(r.header), separatorName(r.splitter.separator)))
	}

	isLacked := func(name string) bool { return !slices.Contains(cells, name) }
	if len(r.names) > 1 && !r.sawOtherHeader && !slices.ContainsFunc(r.names, isLacked) {
		r.sawOtherHeader = true
		r.warn(fmt.Sprintf("line %d looks like a header with other columns, but it and the rows below it are read by "+
			"the first header; give every part of the file the same columns in the same order", line))
	}
}

// warnOfJoin warns of the first row that takes several lines, and has the separators of as many rows.
func (r *Reader) warnOfJoin(text string, line int64) {
	lines := int(r.splitter.row.lines)
	if lines == 1 || len(r.names) == 1 || r.sawJoinedRows {
		return
	}
	if strings.Count(text, string(r.splitter.separator)) == lines*(len(r.header)-1) {
		r.sawJoinedRows = true
		r.warn(fmt.Sprintf("lines %d to %d are read as one row, since double quotes enclose the line breaks, but they "+
			`could be %d rows; if so, put such cells in quotes, and write their own quotes as ""`, line, r.line-1, lines))
	}
}

func (r *Reader) textOf(cells []string, cell int, line int64) value.Value {
	if cell == format.NoColumn || cell >= len(cells) || cells[cell] == "" {
		return value.Null
	}
	text, wasUTF8 := toUTF8(cells[cell])
	if !wasUTF8 && !r.sawOtherText {
		r.sawOtherText = true
		r.warn(fmt.Sprintf("line %d is not UTF-8, so it is read as Windows-1252, which gives %.80q; "+
			"if that is wrong, save the file as UTF-8", line, text))
	}
	return value.String(text)
}

func (r *Reader) objectOf(cells []string, line int64) value.Value {
	r.object = append(r.object[:0], '{')
	for cell, name := range r.names {
		if name != "" {
			r.object = append(value.AppendQuoted(format.Separate(r.object), name), ':')
			r.object = r.textOf(cells, cell, line).AppendJSON(r.object)
		}
	}
	r.object = append(r.object, '}')
	return value.JSON(value.Borrow(r.object))
}

// toUTF8 takes text that is not UTF-8 for Windows-1252, which is what Excel saves in the West.
func toUTF8(text string) (_ string, wasUTF8 bool) {
	if utf8.ValidString(text) {
		return text, true
	}
	text, _ = charmap.Windows1252.NewDecoder().String(text) // it replaces, and never fails
	return text, false
}

func areBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
