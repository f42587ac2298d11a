package json

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// locator validates texts, and finds the selected values in them. It gives a text to the matcher first. A text that
// does not match goes to the scanner, which alone rejects texts, and then becomes a shape for the matcher.
type locator struct {
	selection *format.Selection
	scanner   scanner
	shapes    shapes

	// captures has a row of shapes.width for each text. The first wanted of each row are the Selection's.
	captures []capture
	wanted   int
}

// Refusal is a text of a batch that has given no values.
type Refusal struct {
	Row int
	Why *record.Rejection // may be &format.Blank
}

// newLocator returns a locator of the selected values. The Selection must not change afterwards.
func newLocator(s *format.Selection) locator {
	last := s.Capture
	for _, c := range s.Descendants {
		last = max(last, c)
	}
	return locator{selection: s, shapes: newShapes(s, last+1), wanted: last + 1}
}

// locate fills a row of captures for each text, and appends the texts that it refuses. Their rows are clear.
func (l *locator) locate(texts [][]byte, refusals []Refusal) []Refusal {
	width := l.shapes.width
	l.captures = slices.Grow(l.captures[:0], len(texts)*width)[:len(texts)*width]
	clear(l.captures)

	for row := 0; ; row++ {
		row += matchAll(l.shapes.start, texts[row:], l.captures[row*width:], width)
		if row == len(texts) {
			return refusals
		}

		l.scanner.captures = l.captures[row*width:][:width]
		clear(l.scanner.captures)
		if why := l.scan(texts[row]); why != nil {
			clear(l.scanner.captures)
			refusals = append(refusals, Refusal{Row: row, Why: why})
		}
	}
}

// locateOne is locate for one text. The captures are valid until the next call.
func (l *locator) locateOne(text []byte) ([]capture, *record.Rejection) {
	var refusals [1]Refusal
	l.locate([][]byte{text}, refusals[:0])
	return l.captures[:l.wanted], refusals[0].Why
}

var notAnObject = record.Rejection{Reason: record.NotAnObject, Detail: "the record is JSON, but not an object"}

// scan gives a text to the scanner.
func (l *locator) scan(text []byte) *record.Rejection {
	start := Start(text)
	switch {
	case start == len(text) && !format.HasPrefix(text):
		return &format.Blank
	case !l.scanner.document(text, start, l.selection):
		return new(l.scanner.rejection(text))
	case text[start] == '{':
		l.shapes.noteMiss(text, start)
	case l.selection.Object:
		return &notAnObject
	}
	return nil
}
