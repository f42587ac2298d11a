package format

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// advice names the format that data seems to have, if that is not the one set. It only ever words a message.
func (p *part) advice(data []byte) string {
	looks := func(what string, args ...any) string { return record.LooksLike + fmt.Sprintf(what, args...) }
	format := p.setting("FORMAT")
	start := jsonStart(data)
	text := data[start:]
	readsJSON := p.Format.Invalid() == record.InvalidJSON
	firstLine, _, severalLines := bytes.Cut(bytes.TrimSpace(text), []byte{'\n'})
	opens := len(text) > 0 && (text[0] == '{' || text[0] == '[')
	switch {
	case bytes.HasPrefix(data, []byte("Obj\x01")):
		return looks("an Avro container file, which only replay reads")
	case bytes.HasPrefix(data, []byte("\xc3\x01")):
		return looks("Avro in the single-object encoding, which is not supported")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return looks("gzip; have the producer compress its batches instead")
	case opens && text[0] == '[' && !p.isKey && json.Valid(text):
		return looks("a JSON array of events: set %s=json and SESSIONIZER_FRAMING=array", format)
	case opens && !readsJSON && json.Valid(text):
		return looks("JSON: set %s=json", format)
	case opens && severalLines && json.Valid(firstLine):
		return looks("several lines of JSON: set %s=json and SESSIONIZER_FRAMING=newline", format)
	case hasPrefix(data) && (p.readers != nil || opens && readsJSON && isText(text)):
		return ""
	case hasPrefix(data):
		likely := Avro
		if message := afterIndexes(data[prefixBytes:]); len(message) > 0 && isProtobuf(message) {
			likely = Protobuf
		}
		return looks("%s with the schema registry's prefix (schema %d): set %s=%s and SESSIONIZER_SCHEMA_REGISTRY_URL, and no schema file",
			likely, binary.BigEndian.Uint32(data[1:]), format, likely)
	case isText(text) && (readsJSON && (json.Valid(text) || bytes.HasPrefix(text, []byte("{")))):
		return ""
	case isText(text):
		return looks("plain text: set %s=raw_string", format)
	case opens && readsJSON:
		return ""
	}
	likely := Avro
	if isProtobuf(data) {
		likely = Protobuf
	}
	if likely == p.Format && p.Schema != nil {
		return "; it may have been written with another schema than " + p.setting("SCHEMA_FILE")
	}
	return looks("%s with no prefix: set %s=%s and %s", likely, format, likely, p.setting("SCHEMA_FILE"))
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

func isProtobuf(data []byte) bool {
	for len(data) > 0 {
		_, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return false
		}
		data = data[size:]
	}
	return true
}

// afterIndexes returns what follows Protobuf's message indexes, if data could start with a few small ones.
func afterIndexes(data []byte) []byte {
	const mostIndexes = 4
	count, size := binary.Varint(data)
	if size != 1 || count < 0 || count > mostIndexes || len(data) <= int(count) {
		return nil
	}
	if slices.ContainsFunc(data[1:1+count], func(index byte) bool { return index&0x81 != 0 }) {
		return nil
	}
	return data[1+count:]
}
