// Package format turns records into Arrow batches, and results into bytes.
//
// A decoder validates each record and extracts only the fields that it was
// asked for. It gives a row to every record, also to one that it rejects, so row
// numbers and record numbers agree. The packages below add formats with schemas.
package format

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Source is the part of a record that a Field is read from.
type Source uint8

// The sources.
const (
	FromValue Source = iota
	FromKey
	FromTopic
	FromPartition
	FromOffset
	FromKafkaTime
	FromHeader
	FromRecord   // the whole object
	FromKeyBytes // the key as it is written, where FromKey decodes it
	FromElement  // of an array that is unnested
)

// Metadata maps the names by which a query reads a record's metadata.
var Metadata = map[string]Source{
	"_key": FromKey, "_topic": FromTopic, "_partition": FromPartition, "_offset": FromOffset, "_kafka_time": FromKafkaTime,
}

// Field is something to read from each record.
type Field struct {
	Source Source
	Path   Path   // for FromValue, FromKey and FromElement
	Array  string // for FromElement: how its elements are spelt
	Header string // for FromHeader

	// Qualified means that the Path's first step may be the table's name. Unless a record has an object or a null of that name, it is read without that step.
	Qualified bool
	// Presence makes the value a boolean: whether the record has the Path, null or not.
	Presence bool
	// Optional means that no record need have the Path.
	Optional bool
}

// String spells the field as a query would. Different fields have different
// spellings, and checkpoints store them.
func (f Field) String() string {
	if f.Presence {
		f.Presence = false
		return "HAS(" + f.String() + ")"
	}
	root := f.Array
	for name, source := range Metadata {
		if source == f.Source {
			root = name
		}
	}
	switch {
	case f.Source == FromRecord:
		return "*"
	case f.Source == FromKeyBytes:
		return "bytes of _key"
	case f.Source == FromHeader:
		return "header('" + strings.ReplaceAll(f.Header, "'", "''") + "')"
	case f.Source == FromValue && len(f.Path) == 1 && slices.Contains(Lookalikes, f.Path[0].Name):
		return `"` + f.Path[0].Name + `"`
	case root != "" && len(f.Path) > 0 && !f.Path[0].IsIndex:
		root += "."
	}
	return root + f.Path.String()
}

// Path leads from a record's top-level object to a value.
type Path []Step

// Step enters an object's member or an array's element.
type Step struct {
	Name    string
	Index   int // from 0
	IsIndex bool
}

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

// Lookalikes are the names that spell a constant or a window's bound, unless they have quotes.
var Lookalikes = []string{"true", "false", "NULL", "window_start", "window_end"}

// isPlainName leaves out a leading underscore, which metadata names have.
func isPlainName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && (i == 0 || r != '_' && !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != ""
}
