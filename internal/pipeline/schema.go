package pipeline

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// outputSchema describes the results, or their keys, to an encoder.
type outputSchema struct {
	name   string // of the Avro record or the Protobuf message
	object *format.Type
	// open says that results can have members beyond the object's, as SELECT * over JSON gives them.
	open bool
	// fixedMembers have fixed field numbers in Protobuf, so that adding a column moves none of them.
	fixedMembers []string
}

var textType = format.TypeOf(value.KindString)

func keySchema() outputSchema {
	return outputSchema{name: "Key", object: format.ObjectOf(format.Member{Name: "key", Type: textType})}
}

// resultSchema returns the query's columns, followed by the members that the engine adds to each result.
func resultSchema(output *plan.Output) outputSchema {
	schema := outputSchema{
		name:         "Result",
		object:       format.ObjectOf(),
		fixedMembers: []string{"window", "_id", "_timestamp", "_pane"},
	}
	for i, name := range output.Names {
		columnType := boundedType(output.Types[i])
		if name == "" {
			schema.addStar(columnType, output.Names)
		} else {
			schema.add(name, columnType)
		}
	}

	if output.HasWindow {
		schema.add("window", format.WindowType)
	}
	if output.HasID {
		schema.add("_id", textType)
	}
	schema.add("_timestamp", format.TypeOf(value.KindTime))
	if output.HasID {
		// The member is there even if no pane is ever sent, so that settings do not change the schema.
		schema.add("_pane", format.PaneType)
	}
	// An open schema allows the member already, and a registry may refuse to let such a schema gain one.
	if output.MayCap && !schema.open && schema.object.Member(format.CappedName) == nil {
		schema.add(format.CappedName, format.CappedType)
	}
	return schema
}

func (s *outputSchema) add(name string, memberType *format.Type) {
	s.object.Members = append(s.object.Members, format.Member{Name: name, Type: memberType})
}

// addStar adds the members that a * stands for, except for those that a named column or _timestamp replaces.
func (s *outputSchema) addStar(star *format.Type, columnNames []string) {
	if !star.IsObject() {
		s.open = true
		return
	}
	for _, member := range star.Members {
		if member.Name != "_timestamp" && !slices.Contains(columnNames, member.Name) {
			s.add(member.Name, member.Type)
		}
	}
}

// assumeText makes text of every member whose type is not known.
func (s *outputSchema) assumeText() {
	for i, member := range s.object.Members {
		if !member.Type.Known() {
			s.object.Members[i].Type = textType
		}
	}
}

// maxTypeMembers bounds the members of a column's type, at every depth. A small Avro schema can describe a type
// whose size is exponential.
const maxTypeMembers = 100_000

// boundedType returns a type as it is, or nil, which is the unknown type, if it is too large to write out.
func boundedType(t *format.Type) *format.Type {
	members := 0
	for range t.AllMembers {
		members++
		if members > maxTypeMembers {
			return nil
		}
	}
	return t
}

// checkColumns reports each column that an Avro or Protobuf schema cannot describe, and returns true if none is so.
func (l loader) checkColumns(output *plan.Output, schema outputSchema) (ok bool) {
	outputFormat := l.cfg.Formats.OutputValue
	ok = !schema.open
	for _, member := range schema.object.Members {
		sql := format.Path{{Name: member.Name}}.String()
		if column := slices.Index(output.Names, member.Name); column >= 0 {
			sql = output.Texts[column]
		}
		if advice := columnAdvice(member, sql); advice != "" {
			l.report.Failf("SESSIONIZER_OUTPUT_FORMAT=%s, column %s: %s", outputFormat, member.Name, advice)
			ok = false
		}
	}

	if schema.open {
		l.report.Failf("SESSIONIZER_OUTPUT_FORMAT=%s needs to know the columns at start, "+
			"and those of * are not known; name them", outputFormat)
	}
	return ok
}

// columnAdvice says why a schema cannot describe a column, and how to change the column's SQL. It returns "" if
// nothing is wrong.
func columnAdvice(column format.Member, sql string) string {
	cast := fmt.Sprintf("CAST(%s AS VARCHAR) AS %s", sql, column.Name)
	switch {
	case !identifier.MatchString(column.Name):
		return "a name there has only A to Z, digits and _, and starts with no digit; in a query, give it one with AS"
	case !hasOnlyIdentifiers(column.Type):
		return "a part of it has a name that is not allowed there; select the parts, or write " + cast + " for its JSON"
	case column.Type.Known():
		return ""
	case column.Type == nil:
		return "its type is not known until records are read; write " + cast +
			", or whichever of BIGINT, DOUBLE, BOOLEAN and TIMESTAMP it is"
	case column.Type.IsObject() || column.Type.Element != nil:
		return "the types of some of its parts are not known; put a CAST around each, " +
			"as in {'n': CAST(n AS BIGINT)}, or write " + cast + " for its JSON"
	}
	return "the type of its elements is not known until records are read; in " + sql +
		", put a CAST around them, as in array_agg(CAST(x AS VARCHAR)) or list_transform(a, x -> CAST(x AS VARCHAR))"
}

// identifier matches the names that both Avro and Protobuf allow.
var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// hasOnlyIdentifiers reports whether every member of a type, at any depth, is named by an identifier.
func hasOnlyIdentifiers(t *format.Type) bool {
	for member := range t.AllMembers {
		if !identifier.MatchString(member.Name) {
			return false
		}
	}
	return true
}
