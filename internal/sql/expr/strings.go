package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// In these functions, positions and lengths count characters, and positions start at 1.

// mapText implements a function from text to text.
func mapText(f func(string) string) implementation {
	return simple(func(args []value.Value) value.Value {
		text := f(args[0].String())
		if len(text) > maxTextBytes {
			return value.Null
		}
		return value.String(text)
	})
}

func reverse(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

func md5Hex(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

func sha256Hex(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

// chr returns the character with a code point.
func chr(args []value.Value) value.Value {
	n, ok := args[0].Integer()
	if !ok || n != int64(rune(n)) || !utf8.ValidRune(rune(n)) {
		return value.Null
	}
	return value.String(string(rune(n)))
}

func countCharacters(args []value.Value) value.Value {
	return value.Int(int64(utf8.RuneCountInString(args[0].String())))
}

// textPredicate implements a test of a text against a part.
func textPredicate(holds func(s, part string) bool) implementation {
	return simple(func(args []value.Value) value.Value { return value.Bool(holds(args[0].String(), args[1].String())) })
}

// trimming implements a function that removes the given characters, or else white space, from the ends of a text.
func trimming(trim func(s, characters string) string) implementation {
	return simple(func(args []value.Value) value.Value {
		return value.String(trim(args[0].String(), optionalText(args, 1, " \t\r\n")))
	})
}

func concat(scratch *[]byte, args []value.Value) value.Value {
	return join(scratch, value.String(""), args)
}

func concatWithSeparator(scratch *[]byte, args []value.Value) value.Value {
	return join(scratch, args[0], args[1:])
}

// join concatenates the parts that are not NULL, with a separator between them.
func join(scratch *[]byte, separator value.Value, parts []value.Value) value.Value {
	if separator.IsNull() {
		return value.Null
	}

	text := *scratch
	first := true
	for _, part := range parts {
		if part.IsNull() || len(text) > maxTextBytes {
			continue
		}
		if !first {
			text = separator.AppendText(text)
		}
		text = part.AppendText(text)
		first = false
	}
	return builtText(scratch, text)
}

var urlSafeBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// fromBase64 reads either alphabet, padded or not. It gives NULL if the decoded bytes are not UTF-8.
func fromBase64(args []value.Value) value.Value {
	text, err := base64.RawStdEncoding.DecodeString(urlSafeBase64.Replace(args[0].String()))
	if err != nil || !utf8.Valid(text) {
		return value.Null
	}
	return value.String(value.Borrow(text))
}

func strpos(args []value.Value) value.Value {
	before, _, found := strings.Cut(args[0].String(), args[1].String())
	if !found {
		return value.Int(0)
	}
	return value.Int(int64(utf8.RuneCountInString(before)) + 1)
}

// cutAt splits s after n characters. n may be negative, or more than s has.
func cutAt(s string, n int64) (head, tail string) {
	for i := range s {
		n--
		if n < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// clampedInteger returns argument i as an integer, within bounds that keep sums from overflowing. An argument that is
// left out is larger than any text.
func clampedInteger(args []value.Value, i int) (int64, bool) {
	const far = 1 << 40
	n, ok := optionalInteger(args, i, far)
	return min(max(n, -far), far), ok
}

// substring takes a text, a start and perhaps a length. It counts a negative start from the end.
func substring(args []value.Value) value.Value {
	s := args[0].String()
	start, okStart := clampedInteger(args, 1)
	count, okCount := clampedInteger(args, 2)
	if !okStart || !okCount || count < 0 {
		return value.Null
	}

	if start < 0 {
		start += int64(utf8.RuneCountInString(s)) + 1
	}
	s, _ = cutAt(s, start-1+count)
	_, s = cutAt(s, start-1)
	return value.String(s)
}

// side is an end of a text.
type side bool

const (
	leftSide  side = true
	rightSide side = false
)

// onSide implements one of a pair of functions that differ only in the end of the text that they work at.
func onSide(f func(args []value.Value, at side) value.Value, at side) implementation {
	return simple(func(args []value.Value) value.Value { return f(args, at) })
}

// keepSide keeps a number of characters at one end of a text. A negative number keeps all but that many.
func keepSide(args []value.Value, at side) value.Value {
	s := args[0].String()
	n, ok := clampedInteger(args, 1)
	if !ok {
		return value.Null
	}

	size := int64(utf8.RuneCountInString(s))
	if n < 0 {
		n += size
	}
	if at == leftSide {
		s, _ = cutAt(s, n)
	} else {
		_, s = cutAt(s, size-n)
	}
	return value.String(s)
}

// splitPart takes a text, a separator and the number of a part. It counts a negative number from the end, and gives
// the empty string for a part that does not exist.
func splitPart(args []value.Value) value.Value {
	s := args[0].String()
	separator := args[1].String()
	n, ok := clampedInteger(args, 2)
	if !ok {
		return value.Null
	}

	if n < 0 {
		parts := strings.Count(s, separator) + 1
		if separator == "" {
			parts = utf8.RuneCountInString(s)
		}
		n += int64(parts) + 1
	}
	for part := range strings.SplitSeq(s, separator) {
		n--
		if n == 0 {
			return value.String(part)
		}
	}
	return value.String("")
}

func replace(args []value.Value) value.Value {
	s := args[0].String()
	from := args[1].String()
	to := args[2].String()
	switch {
	case from == "":
		return value.String(s)
	case len(s)+strings.Count(s, from)*(len(to)-len(from)) > maxTextBytes:
		return value.Null
	}
	return value.String(strings.ReplaceAll(s, from, to))
}

// pad takes a text, a width and perhaps a filler. It cuts a text that is too wide.
func pad(args []value.Value, at side) value.Value {
	width, ok := clampedInteger(args, 1)
	if !ok || width > maxTextBytes {
		return value.Null
	}

	s, _ := cutAt(args[0].String(), width)
	filler := optionalText(args, 2, " ")
	missing := int(width) - utf8.RuneCountInString(s)
	if missing <= 0 || filler == "" {
		return value.String(s)
	}

	repeats := missing/utf8.RuneCountInString(filler) + 1
	padding, _ := cutAt(strings.Repeat(filler, repeats), int64(missing))
	switch {
	case len(s)+len(padding) > maxTextBytes:
		return value.Null
	case at == leftSide:
		return value.String(padding + s)
	}
	return value.String(s + padding)
}
