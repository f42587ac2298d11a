package terminal

import "strings"

// Wrap breaks printable text into indented lines. Only a line with one word can be wider than columns.
func Wrap(text, indent string, columns int) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		last := len(lines) - 1
		if last >= 0 && Width(lines[last])+len(" ")+Width(word) <= columns {
			lines[last] += " " + word
		} else {
			lines = append(lines, indent+word)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
