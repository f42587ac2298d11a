package replay

import (
	"bytes"
	"io"
	"regexp"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// shapeLines is how many lines may leave a file's shape in doubt.
const shapeLines = 100

var (
	emptyArrays = regexp.MustCompile(`^(\[\s*\][\s,]*)+`)
	preamble    = regexp.MustCompile("^(//|/\\*|```)") // a comment or a Markdown fence
	opensEvents = regexp.MustCompile(`^\[\s*\{`)
	continues   = regexp.MustCompile(`^("[^"]*"\s*:|[,}\]])`)
)

// isJSONLines tells JSON Lines from arrays and from objects in any other layout.
// It consumes nothing, and reads no further than the line that decides, so the
// answer does not depend on how the text arrives.
func isJSONLines(text *window) bool {
	if opensEvents.Match(trim(text.rest)) {
		return false
	}
	var seen evidence
	for from := 0; from < len(text.rest) || text.err == nil && !text.full(); {
		end := text.awaitLine(from, record.MaxBytes)
		if end < 0 {
			end = len(text.rest) - 1
		}
		if lines, sure := seen.add(text.rest[from : end+1]); sure {
			return lines
		}
		from = end + 1
	}
	return !seen.list && (seen.lines > 0 || !seen.emptyArray)
}

// evidence is what a file's first lines have shown.
type evidence struct {
	lines      int // other than blank ones, a preamble and leading empty arrays
	emptyArray bool
	object     bool // a line was one object
	list       bool // a line was several, or one and a comma
	wantsValue bool // the last line leads on to an element
}

// add takes the next line, and says whether the file is JSON Lines if that is now sure.
func (e *evidence) add(raw []byte) (lines, sure bool) {
	line := trim(raw)
	if e.lines == 0 {
		empty := len(emptyArrays.Find(line))
		line = line[empty:]
		e.emptyArray = e.emptyArray || empty > 0
	}
	if len(line) == 0 || e.lines == 0 && preamble.Match(line) {
		return false, false
	}
	e.lines++
	first := e.lines == 1
	last := line[len(line)-1]
	if first && (string(line) == "[" || opensEvents.Match(line)) || !first && continues.Match(line) {
		return false, true
	}
	object, list := survey(line)
	switch {
	case object:
		nested := e.wantsValue || raw[0] == ' ' || raw[0] == '\t'
		if first || e.object || !nested {
			return true, true
		}
		e.object = true
	case list && e.list:
		return false, true
	case list:
		e.list = true
	case first && line[0] != '{' && (line[0] != '[' || last != ','), e.lines >= shapeLines:
		return true, true
	}
	e.wantsValue = last == '[' || list && last == ','
	return false, false
}

// survey says whether a line is one object, sound or not, or is part of a list of objects.
func survey(line []byte) (object, list bool) {
	if line[0] != '{' && line[0] != '[' {
		return false, false
	}
	signs := 0
	if bytes.HasSuffix(line, []byte(",")) || bytes.HasSuffix(line, []byte("}]")) {
		signs++
	}
	s := newSplitter(&window{rest: line, err: io.EOF})
	parse := json.NewParser()
	for err := error(nil); err == nil && signs < 2; {
		err = s.read(func(record []byte, _ int64) {
			if len(record) == len(line) {
				object = !s.cutShort
			} else if record[0] == '{' && !parse(string(record)).IsNull() {
				signs++
			}
		})
	}
	return object, signs >= 2
}
