package format

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// RecordPart is the part of a record that a Field is read from.
type RecordPart uint8

// The sources.
const (
	FromValue RecordPart = iota
	FromKey
	FromTopic
	FromPartition
	FromOffset
	FromKafkaTime
	FromHeader
	FromRecord   // the record's whole value, as an object
	FromKeyBytes // the key as it is written, whereas FromKey decodes the key
	FromElement  // an element of an unnested array
)

// Metadata maps the names by which a query reads a record's metadata to their sources.
var Metadata = map[string]RecordPart{
	"_key":        FromKey,
	"_topic":      FromTopic,
	"_partition":  FromPartition,
	"_offset":     FromOffset,
	"_kafka_time": FromKafkaTime,
}

// ReservedNames are the names that mean a constant or a window's bound unless they are quoted.
var ReservedNames = []string{"true", "false", "NULL", "window_start", "window_end"}

// Field is one value to read from each record.
type Field struct {
	Part   RecordPart
	Path   Path   // set for FromValue, FromKey and FromElement
	Array  string // for FromElement, the name by which the query refers to the array's elements
	Header string // for FromHeader, the header's key

	// Qualified means that the first step of Path may be the table's name. The step is left out unless the record
	// has an object or a null of that name.
	Qualified bool
	// Presence makes the value a boolean: whether the record has Path at all, null or not.
	Presence bool
	// Optional means that it is no mistake if no record has Path.
	Optional bool
	// IsInTable is nil, unless an Optional field's name can also mean a column of a joined table. It reports whether
	// some row has had that column. If none has, then it is a mistake after all if no record has Path.
	IsInTable func() bool
}

// String spells the field as a query would. Different fields have different spellings. Checkpoints store the
// spellings, so they must not change.
func (f Field) String() string {
	if f.Presence {
		f.Presence = false
		return "HAS(" + f.String() + ")"
	}

	switch f.Part {
	case FromRecord:
		return "*"
	case FromKeyBytes:
		return "bytes of _key"
	case FromHeader:
		return "header('" + strings.ReplaceAll(f.Header, "'", "''") + "')"
	case FromValue:
		if len(f.Path) == 1 && slices.Contains(ReservedNames, f.Path[0].Name) {
			return `"` + f.Path[0].Name + `"`
		}
	}

	root := f.rootName()
	startsWithMember := len(f.Path) > 0 && !f.Path[0].IsIndex
	if root != "" && startsWithMember {
		root += "."
	}
	return root + f.Path.String()
}

// rootName returns the name that a query writes before the field's path, or "" for a path in the record's value.
func (f Field) rootName() string {
	for name, source := range Metadata {
		if source == f.Part {
			return name
		}
	}
	return f.Array
}

// Path leads from a top-level value to a value inside it.
type Path []Step

// Step enters an object's member or an array's element.
type Step struct {
	Name    string
	Index   int // counted from 0
	IsIndex bool
}

// String spells the path as a query would.
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		if step.IsIndex {
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
			continue
		}
		if i > 0 {
			text.WriteByte('.')
		}
		if isPlainName(step.Name) {
			text.WriteString(step.Name)
		} else {
			text.WriteString(`"` + strings.ReplaceAll(step.Name, `"`, `""`) + `"`)
		}
	}
	return text.String()
}

// isPlainName reports whether a name needs no quotes. A leading underscore needs them, because the names of
// metadata start with one.
func isPlainName(name string) bool {
	for i, r := range name {
		if unicode.IsLetter(r) {
			continue
		}
		mayFollow := r == '_' || unicode.IsDigit(r)
		if i == 0 || !mayFollow {
			return false
		}
	}
	return name != ""
}
