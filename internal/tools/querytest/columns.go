package querytest

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// windowAliases are the names that a query has for the window's bounds.
var windowAliases = map[string]string{"window_start": "window.start", "window_end": "window.end"}

// lookUp returns the JSON of a row's column, or "" if the row lacks it. A dot in the name is a part of a member's own
// name, or else leads into that member.
func lookUp(object, name string) string {
	found := lookUpMember(object, name)
	if alias := windowAliases[name]; found == "" && alias != "" {
		return lookUpMember(object, alias)
	}
	return found
}

func lookUpMember(object, name string) (found string) {
	if object[0] != '{' {
		return ""
	}
	var inner string
	for label, json := range format.Parts(object) {
		rest, isPrefix := strings.CutPrefix(name, format.Unquote(label))
		if isPrefix && rest == "" {
			found = json
		} else if isPrefix && rest[0] == '.' && inner == "" {
			inner = lookUpMember(json, rest[1:])
		}
	}
	if found == "" {
		return inner
	}
	return found
}

// declaredMember returns what a type says of a column that is named as for lookUp, or nil.
func declaredMember(object *format.Type, name string) *format.Member {
	if !object.IsObject() {
		return nil
	}
	if member := object.Member(name); member != nil {
		return member
	}
	outer, rest, _ := strings.Cut(name, ".")
	if member := object.Member(outer); member != nil {
		return declaredMember(member.Type, rest)
	}
	return nil
}

func isDeclared(object *format.Type, name string) bool { return declaredMember(object, name) != nil }

// allNames returns the name of each member of an object, at any depth.
func allNames(object, prefix string) (names []string) {
	if object[0] != '{' {
		return nil
	}
	for label, json := range format.Parts(object) {
		name := prefix + format.Unquote(label)
		names = append(names, name)
		names = append(names, allNames(json, name+".")...)
	}
	return names
}

// usualNames returns the columns of a row that are worth expecting, where the user has named none.
func usualNames(object string, from outlet) (names []string) {
	if from != resultOutlet {
		return []string{"reason"}
	}
	for label, json := range format.Parts(object) {
		switch name := format.Unquote(label); {
		case name == "window" && lookUpMember(json, "start") != "":
			names = append(names, allNames(json, "window.")...)
		case name == "_pane" && lookUpMember(json, "timing") != "":
			names = append(names, "_pane.timing")
		case name != "_id" && name != "_timestamp":
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return allNames(object, "")
	}
	return names
}
