package querytest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sessionizer/sessionizer/internal/format"
)

// maxFileBytes bounds a file of tests, whose nodes take some fifty times as much memory.
const maxFileBytes = 8 << 20

// source is the text of a file. Its methods find where a node is written, as indexes into the text.
type source struct {
	text       string // in UTF-8, with no byte-order mark
	hasMark    bool
	lineStarts []int // filled by indexLines
}

func readSource(path string) (*source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB; send events from a file of their own", maxFileBytes>>20)
	}
	unmarked, hasMark := bytes.CutPrefix(raw, []byte(format.ByteOrderMark))
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), unmarked)
	if err != nil {
		return nil, err
	}

	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, findingAt(number, "the line is not UTF-8; save the file in that encoding")
		}
	}
	return &source{text: string(text), hasMark: hasMark}, nil
}

func (s *source) bytes() []byte {
	if s.hasMark {
		return []byte(format.ByteOrderMark + s.text)
	}
	return []byte(s.text)
}

const (
	// lineBreaks are all the characters after which the YAML reader counts a new line.
	lineBreaks = "\n\r\u0085\u2028\u2029"
	whiteSpace = " \t" + lineBreaks
)

func (s *source) indexLines() {
	s.lineStarts = []int{0}
	for i, r := range s.text {
		if strings.ContainsRune(lineBreaks, r) && !strings.HasPrefix(s.text[i:], "\r\n") {
			s.lineStarts = append(s.lineStarts, i+utf8.RuneLen(r))
		}
	}
}

// newline returns what ends the file's first line.
func (s *source) newline() string {
	rest := s.text[s.lineEnd(0):]
	if strings.HasPrefix(rest, "\r\n") {
		return "\r\n"
	}
	return cmp.Or(rest[:min(1, len(rest))], "\n")
}

func (s *source) lineStart(at int) int { return strings.LastIndexAny(s.text[:at], "\r\n") + 1 }

func (s *source) lineEnd(at int) int { return s.skipUntil(at, "\r\n") }

func (s *source) skipUntil(at int, characters string) int {
	if length := strings.IndexAny(s.text[at:], characters); length >= 0 {
		return at + length
	}
	return len(s.text)
}

func (s *source) skipOver(at int, characters string) int {
	return len(s.text) - len(strings.TrimLeft(s.text[at:], characters))
}

// skipGap passes white space, comments and some punctuation.
func (s *source) skipGap(at int, punctuation string) int {
	at = s.skipOver(at, whiteSpace+punctuation)
	for strings.HasPrefix(s.text[at:], "#") {
		at = s.skipOver(s.skipUntil(at, lineBreaks), whiteSpace+punctuation)
	}
	return at
}

// start returns where a node begins, with its anchor and its tag.
func (s *source) start(n *yaml.Node) int {
	at := s.lineStarts[min(n.Line, len(s.lineStarts))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	return at
}

// contentStart returns where a node begins, after its anchor and its tag.
func (s *source) contentStart(n *yaml.Node) int {
	at := s.start(n)
	for strings.HasPrefix(s.text[at:], "&") || strings.HasPrefix(s.text[at:], "!") {
		at = s.skipGap(s.skipUntil(at, whiteSpace), "")
	}
	return at
}

// end returns the index after a node's last character, which the YAML reader does not tell.
func (s *source) end(n *yaml.Node) int {
	switch n.Kind {
	case yaml.AliasNode:
		return s.start(n) + len("*") + len(n.Value)
	case yaml.ScalarNode:
		return s.scalarEnd(n)
	}

	at := s.contentStart(n)
	hasBrackets := strings.ContainsRune("[{", rune(s.text[at])) // which one key between square brackets may lack
	at += len("[")
	if len(n.Content) > 0 {
		at = s.end(n.Content[len(n.Content)-1])
	}
	if n.Style&yaml.FlowStyle == 0 || !hasBrackets {
		return at
	}
	return min(s.skipGap(at, ",")+len("]"), len(s.text))
}

func (s *source) scalarEnd(n *yaml.Node) int {
	if isBlank(n) {
		return s.start(n)
	}
	at := s.contentStart(n)
	switch {
	case n.Style&yaml.DoubleQuotedStyle != 0:
		at++
		for s.text[at] != '"' {
			if s.text[at] == '\\' {
				at++
			}
			at++
		}
		return at + 1
	case n.Style&yaml.SingleQuotedStyle != 0:
		for strings.HasPrefix(s.text[at:], "'") { // a doubled quote looks like a second string
			at = s.skipUntil(at+1, "'") + 1
		}
		return at
	case isBlockText(n):
		at = s.skipUntil(at, lineBreaks)
	}

	// Text with no quotes has no escapes either, so only its white space differs from its value.
	for word := range strings.FieldsFuncSeq(n.Value, func(r rune) bool { return strings.ContainsRune(whiteSpace, r) }) {
		at = min(s.skipOver(at, whiteSpace)+len(word), len(s.text))
	}
	return at
}

// isBlockText reports whether a node is text on the lines below a | or a >.
func isBlockText(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

// afterColon returns the index after the colon that follows a key.
func (s *source) afterColon(key *yaml.Node) int {
	return min(s.skipGap(s.end(key), "")+len(":"), len(s.text))
}

// comments returns the comments from an index, which is before a node, up to the node's end.
func (s *source) comments(from int, n *yaml.Node) (comments []string) {
	collectUpTo := func(to int) {
		for line := range strings.Lines(s.text[from:max(from, to)]) {
			if _, comment, found := strings.Cut(line, "#"); found {
				comments = append(comments, "#"+strings.TrimRight(comment, "\r\n"))
			}
		}
	}

	for _, child := range n.Content {
		comments = append(comments, s.comments(from, child)...)
		from = s.end(child)
	}
	switch {
	case isBlockText(n):
		collectUpTo(s.skipUntil(s.start(n), lineBreaks))
	case n.Kind == yaml.ScalarNode:
		collectUpTo(s.start(n))
	default:
		collectUpTo(s.end(n))
	}
	return comments
}
