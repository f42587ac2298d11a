package expr

import (
	"cmp"
	"maps"
	"slices"
)

// partTimes has the Times of the parts of an array or an object. JSON holds a time only as an instant or as a field
// had it, so its zone and its format are handed to whatever takes the part out again. A partTimes never changes.
type partTimes struct {
	element Times
	members map[string]Times // nil for an array
}

// InArray returns the Times of an array whose elements have the Times t.
func (t Times) InArray() Times { return Times{parts: &partTimes{element: t.asPart()}} }

// asPart returns what a value keeps inside an array or an object.
func (t Times) asPart() Times {
	t.Span = false // the difference becomes a bare number
	return t.AfterStage()
}

// ofElement returns the Times of any part of an array or an object.
func (t Times) ofElement() Times {
	switch {
	case t.parts == nil:
		return Times{}
	case t.parts.members == nil:
		return t.parts.element
	}
	var members []Times
	for _, name := range slices.Sorted(maps.Keys(t.parts.members)) {
		members = append(members, t.parts.members[name])
	}
	return anyPart(members...)
}

// timesOfComposite returns the Times of a call that builds, rearranges or enters arrays or objects. For any other
// call it returns the zero Times.
func timesOfComposite(name string, args []*Expr) Times {
	switch name {
	case Array:
		var elements []Times
		for _, arg := range args {
			if !arg.isNullConstant() {
				elements = append(elements, arg.Times.asPart())
			}
		}
		if elements != nil {
			return anyPart(elements...).InArray()
		}
	case Object:
		members := map[string]Times{}
		for pair := range slices.Chunk(args, 2) {
			if !pair[1].isNullConstant() {
				members[pair[0].constant.Text] = pair[1].Times.asPart()
			}
		}
		return Times{parts: &partTimes{members: members}}
	case Element:
		return args[0].Times.ofElement()
	case "MEMBER":
		if parts := args[0].Times.parts; parts != nil {
			return parts.members[args[1].constant.Text]
		}
	case "||", "concat", "list_concat", "list_distinct", "list_sort", "collapse_repeats":
		return Times{parts: CommonTimes(args).parts}
	}
	return Times{}
}

// anyPart returns the Times of a part that is any one of the choices. Nothing tells which one it is, so zones that
// the query names are lost if they differ.
func anyPart(choices ...Times) (common Times) {
	for i, t := range choices {
		switch {
		case i == 0:
			common = t
			continue
		case !common.namesZone() && !t.namesZone():
			if common.Zone != t.Zone {
				common.Zone = nil
			}
		case !common.namesSameZone(t):
			common.Zone = nil
			common.DateOnly = false
			common.ZoneLost = true
		}
		common.Format = cmp.Or(common.Format, t.Format)
		common.TextInUTC = common.TextInUTC && t.TextInUTC
		common.WallLost = common.WallLost || t.WallLost
		common.parts = eitherParts(common.parts, t.parts)
	}
	return common
}

// namesSameZone takes the Times of two parts, whose zones are constants.
func (t Times) namesSameZone(other Times) bool {
	hasZones := t.Zone != nil && other.Zone != nil
	return hasZones && t.DateOnly == other.DateOnly && *t.Zone.constant == *other.Zone.constant
}

// eitherParts returns the parts of a value that is one of two. Either may be nil.
func eitherParts(a, b *partTimes) *partTimes {
	if a == nil || b == nil || a == b {
		return cmp.Or(a, b)
	}
	if a.members == nil || b.members == nil {
		return &partTimes{element: anyPart(a.element, b.element)}
	}

	members := maps.Clone(a.members)
	for name, t := range b.members {
		if other, inBoth := members[name]; inBoth {
			t = anyPart(other, t)
		}
		members[name] = t
	}
	return &partTimes{members: members}
}
