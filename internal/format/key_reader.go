package format

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// keyReader is the Reader of the formats that only keys have. They are those of Java's serializers.
type keyReader struct {
	format Format
	root   *Selection
}

func (r keyReader) Read(data []byte, row *Row) *record.Rejection {
	v, wanted := r.value(data, row)
	if v.IsNull() {
		return &record.Rejection{Reason: record.InvalidKey, Detail: fmt.Sprintf("it has %d bytes, and SESSIONIZER_KEY_FORMAT=%s takes %s; hex takes any", len(data), r.format, wanted)}
	}
	row.SetAll(r.root, v)
	return nil
}

// value returns NULL, and what the format takes, for any other data.
func (r keyReader) value(data []byte, row *Row) (v value.Value, wanted string) {
	start := len(row.Text)
	switch r.format {
	case IntKey:
		if len(data) != 4 {
			return value.Null, "4"
		}
		return value.Int(int64(int32(binary.BigEndian.Uint32(data)))), ""
	case LongKey:
		if len(data) != 8 {
			return value.Null, "8"
		}
		return value.Int(int64(binary.BigEndian.Uint64(data))), ""
	case UUIDKey:
		id, ok := readUUID(data)
		if !ok {
			return value.Null, "16, or a UUID's 36 characters"
		}
		row.Text = AppendUUID(row.Text, id)
	default:
		row.Text = hex.AppendEncode(row.Text, data)
	}
	return value.String(row.Since(start)), ""
}

// readUUID takes the text that Java's UUIDSerializer writes, or the 16 bytes that other clients do.
func readUUID(data []byte) (id [16]byte, ok bool) {
	if len(data) == len(id) {
		return [16]byte(data), true
	}
	if len(data) != 36 || data[8] != '-' || data[13] != '-' || data[18] != '-' || data[23] != '-' {
		return id, false
	}
	decoded := id[:0]
	for _, group := range [...][]byte{data[:8], data[9:13], data[14:18], data[19:23], data[24:]} {
		var err error
		decoded, err = hex.AppendDecode(decoded, group)
		if err != nil {
			return id, false
		}
	}
	return [16]byte(decoded), true
}
