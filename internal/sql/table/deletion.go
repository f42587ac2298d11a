package table

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// The indexes of the changeFields.
const (
	opField = iota
	sourceTimeField
	deletedField
)

// changeFields show Debezium's record of a delete. They follow a topic's own fields.
var changeFields = []format.Field{
	opField:         {Path: format.Path{{Name: "op"}}, Optional: true},
	sourceTimeField: {Path: format.Path{{Name: "source"}, {Name: "ts_ms"}}, Optional: true},
	deletedField:    {Path: format.Path{{Name: "__deleted"}}, Optional: true},
}

// IsDeletion reports whether a record's value, which is a JSON object or nil, is a tombstone or Debezium's record of a
// delete.
func IsDeletion(object []byte) bool {
	return object == nil || isDebeziumDelete(func(field int) value.Value {
		return format.Follow(value.JSON(value.Borrow(object)), changeFields[field].Path)
	})
}

// isDebeziumDelete reports whether a record is the whole change event of a delete, or the row that the transformation
// ExtractNewRecordState has made of one. read returns the record's value for one of the changeFields.
func isDebeziumDelete(read func(field int) value.Value) bool {
	isDeleteEvent := read(opField).Text == "d" && !read(sourceTimeField).IsNull()
	return isDeleteEvent || read(deletedField).IsTrue()
}
