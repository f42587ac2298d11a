package column

import (
	"encoding/binary"
	"unicode/utf8"
)

// IsUTF8 reports whether the text of each row, from the row first on, is UTF-8.
func (c *Column) IsUTF8(first int) bool {
	offsets, text := c.AllText()
	offsets = offsets[first:]
	all := text[offsets[0]:offsets[len(offsets)-1]]
	if isASCII(all) {
		return true
	}
	for _, offset := range offsets {
		if int(offset) < len(text) && !utf8.RuneStart(text[offset]) {
			return false
		}
	}
	return utf8.Valid(all)
}

func isASCII(text []byte) bool {
	var union uint64
	for ; len(text) >= 32; text = text[32:] {
		union |= binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:]) |
			binary.LittleEndian.Uint64(text[16:]) | binary.LittleEndian.Uint64(text[24:])
	}
	for _, c := range text {
		union |= uint64(c)
	}
	return union&0x8080808080808080 == 0
}
