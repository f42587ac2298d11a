package decode

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// keyReader is the format.Reader of the formats that only keys have. They are the formats of Java's serializers.
type keyReader struct {
	format    format.Format
	selection *format.Selection
}

// Read implements format.Reader.
func (r keyReader) Read(data []byte, row *format.Row) *record.Rejection {
	var key value.Value
	start := len(row.Text)
	switch r.format {
	case format.IntKey:
		if len(data) != 4 {
			return r.wrongLength(data, "4")
		}
		key = value.Int(int64(int32(binary.BigEndian.Uint32(data))))
	case format.LongKey:
		if len(data) != 8 {
			return r.wrongLength(data, "8")
		}
		key = value.Int(int64(binary.BigEndian.Uint64(data)))
	case format.UUIDKey:
		id, ok := parseUUID(data)
		if !ok {
			return r.wrongLength(data, "16, or a UUID's 36 characters")
		}
		row.Text = format.AppendUUID(row.Text, id)
		key = value.String(row.Since(start))
	default:
		row.Text = hex.AppendEncode(row.Text, data)
		key = value.String(row.Since(start))
	}

	row.SetAll(r.selection, key)
	return nil
}

func (r keyReader) wrongLength(data []byte, wanted string) *record.Rejection {
	const detail = "it has %d bytes, and SESSIONIZER_KEY_FORMAT=%s takes %s; hex takes any"
	return &record.Rejection{Reason: record.InvalidKey, Detail: fmt.Sprintf(detail, len(data), r.format, wanted)}
}

// parseUUID takes the text that Java's UUIDSerializer writes, or the 16 bytes that other clients write.
func parseUUID(data []byte) (id [16]byte, ok bool) {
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
