package format

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Invalid returns the reason of a record that does not have the format.
func (f Format) Invalid() record.Reason {
	switch f {
	case Avro:
		return record.InvalidAvro
	case Protobuf:
		return record.InvalidProtobuf
	case RawString:
		return record.InvalidText
	}
	return record.InvalidJSON
}

// Unread is a row for which a decoder read no fields, and holds only NULLs.
type Unread struct {
	Row              int
	record.Rejection // zero for a tombstone or a blank record, which are skipped
}
