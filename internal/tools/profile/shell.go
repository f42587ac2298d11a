package profile

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	plainWord       = regexp.MustCompile(`^[\w./-][\w./:=+,@%-]*$`)
	specialInQuotes = regexp.MustCompile("[\"$`\\\\]")
)

// shellWord quotes text as one word for a POSIX shell. The word has no character that a terminal acts on, apart from
// line feeds.
func shellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case strings.ContainsFunc(text, needsEscape):
		return `"$(printf %b '` + octalEscapes(text) + `')"`
	case !strings.Contains(text, "!"): // nothing escapes that between double quotes, where a shell keeps a history
		return `"` + specialInQuotes.ReplaceAllString(text, `\$0`) + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func needsEscape(r rune) bool { return r == utf8.RuneError || r != '\n' && !unicode.IsGraphic(r) }

// octalEscapes writes text for printf's %b, with nothing in it that single quotes inside double quotes do not protect.
func octalEscapes(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if needsEscape(r) || strings.ContainsRune(`'\!`, r) {
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&out, `\0%03o`, b)
			}
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}
