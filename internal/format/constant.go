package format

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Constant is a column that has one value in all of a file, and is not stored in that file. A member of the same name
// in an event counts instead.
type Constant struct {
	Name  string
	Value value.Value
}

// IsNamed reports whether a name means the constant. Case is ignored, as it is for a file's own columns.
func (c Constant) IsNamed(name string) bool { return strings.EqualFold(c.Name, name) }

// AppendWithConstants appends a JSON object, with a member for each constant that the object lacks.
func AppendWithConstants(dst []byte, object string, constants []Constant) []byte {
	if len(constants) == 0 || !strings.HasPrefix(object, "{") {
		return append(dst, object...)
	}

	dst = append(dst, strings.TrimRight(object[:strings.LastIndexByte(object, '}')], " \t\r\n")...)
	for _, constant := range constants {
		if !hasMember(object, constant.Name) {
			dst = value.AppendQuoted(Separate(dst), constant.Name)
			dst = constant.Value.AppendJSON(append(dst, ':'))
		}
	}
	return append(dst, '}')
}

func hasMember(object, name string) bool {
	for label := range Parts(object) {
		if Unquote(label) == name {
			return true
		}
	}
	return false
}
