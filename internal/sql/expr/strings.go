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

// Positions and lengths count characters, from 1.
var stringFunctions = map[string]function{
	"lower": mapping(strings.ToLower),
	"upper": mapping(strings.ToUpper),
	"reverse": mapping(func(s string) string {
		runes := []rune(s)
		slices.Reverse(runes)
		return string(runes)
	}),
	"md5": mapping(func(s string) string {
		sum := md5.Sum([]byte(s))
		return hex.EncodeToString(sum[:])
	}).madeOpaque(),
	"sha256": mapping(func(s string) string {
		sum := sha256.Sum256([]byte(s))
		return hex.EncodeToString(sum[:])
	}).madeOpaque(),
	"from_base64": fixed(1, fromBase64),
	"chr": fixed(1, func(a []value.Value) value.Value {
		if n, ok := a[0].Integer(); ok && n == int64(rune(n)) && utf8.ValidRune(rune(n)) {
			return value.String(string(rune(n)))
		}
		return value.Null
	}),
	"length": fixed(1, func(a []value.Value) value.Value {
		return value.Int(int64(utf8.RuneCountInString(a[0].String())))
	}),
	"trim": trimming(strings.Trim), "ltrim": trimming(strings.TrimLeft), "rtrim": trimming(strings.TrimRight),
	"starts_with": predicate(strings.HasPrefix), "ends_with": predicate(strings.HasSuffix), "contains": predicate(strings.Contains),
	"strpos":     fixed(2, strpos),
	"substring":  ranged(2, 3, substring),
	"left":       fixed(2, func(a []value.Value) value.Value { return edge(a, true) }),
	"right":      fixed(2, func(a []value.Value) value.Value { return edge(a, false) }),
	"split_part": fixed(3, splitPart),
	"replace":    fixed(3, replace),
	"lpad":       ranged(2, 3, func(a []value.Value) value.Value { return pad(a, true) }),
	"rpad":       ranged(2, 3, func(a []value.Value) value.Value { return pad(a, false) }),
	"concat":     {min: 1, max: many, takesNulls: true, kernel: concat},
	"concat_ws": {min: 2, max: many, takesNulls: true, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		return join(scratch, a[0], a[1:])
	}},
}

func mapping(f func(string) string) function {
	return fixed(1, func(a []value.Value) value.Value {
		text := f(a[0].String())
		if len(text) > maxTextBytes {
			return value.Null
		}
		return value.String(text)
	})
}

func (f function) madeOpaque() function {
	f.opaque = true
	return f
}

func predicate(f func(s, part string) bool) function {
	return fixed(2, func(a []value.Value) value.Value { return value.Bool(f(a[0].String(), a[1].String())) })
}

func trimming(trim func(s, characters string) string) function {
	return ranged(1, 2, func(a []value.Value) value.Value {
		return value.String(trim(a[0].String(), optionalText(a, 1, " \t\r\n")))
	})
}

func optionalText(a []value.Value, i int, otherwise string) string {
	if i >= len(a) {
		return otherwise
	}
	return a[i].String()
}

func concat(scratch *[]byte, a []value.Value) value.Value { return join(scratch, value.String(""), a) }

// join skips NULL parts.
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
	return built(scratch, text)
}

var urlSafeBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// fromBase64 reads either alphabet, padded or not. What is not text in UTF-8 gives NULL.
func fromBase64(a []value.Value) value.Value {
	text, err := base64.RawStdEncoding.DecodeString(urlSafeBase64.Replace(a[0].String()))
	if err != nil || !utf8.Valid(text) {
		return value.Null
	}
	return value.String(value.Borrow(text))
}

func strpos(a []value.Value) value.Value {
	before, _, found := strings.Cut(a[0].String(), a[1].String())
	if !found {
		return value.Int(0)
	}
	return value.Int(int64(utf8.RuneCountInString(before)) + 1)
}

// cutAt splits s after n characters. n may lie outside s.
func cutAt(s string, n int64) (head, tail string) {
	for i := range s {
		n--
		if n < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// position reads an integer, held within bounds where sums cannot overflow.
func position(a []value.Value, i int) (int64, bool) {
	const far = 1 << 40
	n, ok := optionalInteger(a, i, far)
	return min(max(n, -far), far), ok
}

// substring counts a negative start from the end.
func substring(a []value.Value) value.Value {
	s := a[0].String()
	start, okStart := position(a, 1)
	count, okCount := position(a, 2)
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

// edge is left or right. A negative count keeps all but that many.
func edge(a []value.Value, left bool) value.Value {
	s := a[0].String()
	n, ok := position(a, 1)
	if !ok {
		return value.Null
	}
	size := int64(utf8.RuneCountInString(s))
	if n < 0 {
		n += size
	}
	if left {
		s, _ = cutAt(s, n)
	} else {
		_, s = cutAt(s, size-n)
	}
	return value.String(s)
}

// splitPart counts a negative part from the end, and is empty for an absent one.
func splitPart(a []value.Value) value.Value {
	s := a[0].String()
	separator := a[1].String()
	n, ok := position(a, 2)
	if !ok {
		return value.Null
	}
	if n < 0 && separator == "" {
		n += int64(utf8.RuneCountInString(s)) + 1
	} else if n < 0 {
		n += int64(strings.Count(s, separator)) + 2
	}
	for part := range strings.SplitSeq(s, separator) {
		n--
		if n == 0 {
			return value.String(part)
		}
	}
	return value.String("")
}

func replace(a []value.Value) value.Value {
	s := a[0].String()
	from := a[1].String()
	to := a[2].String()
	switch {
	case from == "":
		return value.String(s)
	case len(s)+strings.Count(s, from)*(len(to)-len(from)) > maxTextBytes:
		return value.Null
	}
	return value.String(strings.ReplaceAll(s, from, to))
}

func pad(a []value.Value, left bool) value.Value {
	width, ok := position(a, 1)
	if !ok || width > maxTextBytes {
		return value.Null
	}
	s, _ := cutAt(a[0].String(), width)
	filler := optionalText(a, 2, " ")
	short := int(width) - utf8.RuneCountInString(s)
	if short <= 0 || filler == "" {
		return value.String(s)
	}
	padding, _ := cutAt(strings.Repeat(filler, short/utf8.RuneCountInString(filler)+1), int64(short))
	switch {
	case len(s)+len(padding) > maxTextBytes:
		return value.Null
	case left:
		return value.String(padding + s)
	}
	return value.String(s + padding)
}
