package expr

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// typeRule returns the type of a call's result, or nil if it is unknown.
//
// A type holds for all but odd values: an integer that passes 64 bits becomes an exact float. KindFloat stands for
// any number.
type typeRule func(args []*Expr) *format.Type

func unknownType([]*Expr) *format.Type { return nil }
func boolType([]*Expr) *format.Type    { return format.TypeOf(value.KindBool) }
func intType([]*Expr) *format.Type     { return format.TypeOf(value.KindInt) }
func floatType([]*Expr) *format.Type   { return format.TypeOf(value.KindFloat) }
func textType([]*Expr) *format.Type    { return format.TypeOf(value.KindString) }
func timeType([]*Expr) *format.Type    { return format.TypeOf(value.KindTime) }
func windowType([]*Expr) *format.Type  { return format.WindowType }

func firstType(args []*Expr) *format.Type { return args[0].Type }

func memberType(args []*Expr) *format.Type {
	return args[0].Type.At(format.Step{Name: args[1].constant.Text})
}

func elementType(args []*Expr) *format.Type { return elementsType(args[0]) }

func elementsType(array *Expr) *format.Type { return array.Type.At(format.Step{IsIndex: true}) }

func textsType(args []*Expr) *format.Type { return format.ArrayOf(textType(args)) }

func arrayType(args []*Expr) *format.Type { return format.ArrayOf(CommonType(args)) }

func objectType(args []*Expr) *format.Type {
	var members []format.Member
	for pair := range slices.Chunk(args, 2) {
		members = append(members, format.Member{Name: pair[0].constant.Text, Type: pair[1].Type})
	}
	return format.ObjectOf(members...)
}

// joinedType is text, unless all the arguments may be arrays and one is known to be. Arrays of which nothing is known
// still give an array, which an output with a schema writes as text.
func joinedType(args []*Expr) *format.Type {
	isArray := func(e *Expr) bool { return isArrayType(e.Type) }
	isOther := func(e *Expr) bool { return e.Type != nil && !e.Type.Is(value.KindNull) && !isArray(e) }
	if len(args) > 1 && slices.ContainsFunc(args, isArray) && !slices.ContainsFunc(args, isOther) {
		return CommonType(args)
	}
	return textType(args)
}

// MayBeArray reports whether any of an expression's values can be an array.
func (e *Expr) MayBeArray() bool {
	if function, args := e.Parts(); (function == "||" || function == "concat") && len(args) > 1 {
		return !slices.ContainsFunc(args, func(arg *Expr) bool { return !arg.MayBeArray() })
	}
	return e.Type == nil || isArrayType(e.Type)
}

// mergedArrayType is the type of an array whose elements come from all the arguments.
func mergedArrayType(args []*Expr) *format.Type {
	if t := CommonType(args); isArrayType(t) {
		return t
	}
	return format.ArrayOf(nil)
}

func isArrayType(t *format.Type) bool { return t.Is(value.KindJSON) && !t.IsObject() }

func decimalType(args []*Expr) *format.Type {
	if t := numberType(args); t.Is(value.KindInt) {
		return t
	}
	return format.DecimalType
}

func datePartType(args []*Expr) *format.Type {
	name, _ := args[0].Value()
	if strings.TrimSuffix(strings.ToLower(name.Text), "s") == "epoch" {
		return format.TypeOf(value.KindFloat)
	}
	return format.TypeOf(value.KindInt)
}

func isNumber(e *Expr) bool { return e.Type.Is(value.KindInt) || e.Type.Is(value.KindFloat) }

// isLength reports whether an expression is an interval, or a number that is the difference of two values.
func isLength(e *Expr) bool { return e.Type.Is(value.KindInterval) || (e.Times.Span && isNumber(e)) }

func anyIs(args []*Expr, kind value.Kind) bool {
	return slices.ContainsFunc(args, func(e *Expr) bool { return e.Type.Is(kind) })
}

// numberType is an integer if every argument is an integer or a boolean, and otherwise a float.
func numberType(args []*Expr) *format.Type {
	for _, arg := range args {
		if !arg.Type.Is(value.KindInt) && !arg.Type.Is(value.KindBool) {
			return format.TypeOf(value.KindFloat)
		}
	}
	return format.TypeOf(value.KindInt)
}

// scaledType is an interval if any argument is an interval, and otherwise a number.
func scaledType(args []*Expr) *format.Type {
	if anyIs(args, value.KindInterval) {
		return format.TypeOf(value.KindInterval)
	}
	return numberType(args)
}

func quotientType(args []*Expr) *format.Type {
	if args[0].Type.Is(value.KindInterval) {
		return format.TypeOf(value.KindInterval)
	}
	return format.TypeOf(value.KindFloat)
}

// sumType is unknown beside text, which may be a number or a time. A number that an interval moves is a time.
func sumType(args []*Expr) *format.Type {
	a := args[0]
	b := args[1]
	hasInterval := anyIs(args, value.KindInterval)
	switch {
	case isNumber(a) && isNumber(b):
		return numberType(args)
	case hasInterval && isLength(a) && isLength(b):
		return format.TypeOf(value.KindInterval)
	case anyIs(args, value.KindTime), hasInterval && a.Type != nil && b.Type != nil:
		return format.TypeOf(value.KindTime)
	}
	return nil
}

// differenceType is like sumType if a length of time is subtracted. The difference of two times is a number.
func differenceType(args []*Expr) *format.Type {
	a := args[0]
	b := args[1]
	constant, isConstant := b.Value()
	isConstantTime := isConstant && constant.IsTimestamp()
	isConstantLength := isConstant && !isConstantTime && !looksLikeEpoch(constant)

	switch {
	case b.Type.Is(value.KindInterval), a.Type.Is(value.KindTime) && isConstantLength:
		return sumType(args)
	case b.Type.Is(value.KindTime), isConstantTime:
		return format.TypeOf(value.KindFloat)
	case b.Type != nil && (isNumber(a) || a.Type.Is(value.KindInterval)):
		return numberType(args)
	}
	return nil
}

func choiceType(args []*Expr) *format.Type { return CommonType(choicesOf("CASE", args)) }

// CommonType returns the type of a value that is any one of the choices, or nil if their types disagree.
func CommonType(choices []*Expr) *format.Type {
	common := format.TypeOf(value.KindNull)
	for _, e := range choices {
		common = eitherType(common, e.Type)
	}
	return common
}

// eitherType returns the type of a value that has one of two types, or nil if they disagree.
func eitherType(a, b *format.Type) *format.Type {
	switch {
	case a == b, b.Is(value.KindNull), a.Is(value.KindFloat) && b.Is(value.KindInt):
		return a
	case a.Is(value.KindNull), a.Is(value.KindInt) && b.Is(value.KindFloat):
		return b
	case a == nil, !b.Is(a.Kind), a.IsObject() != b.IsObject():
		return nil
	case a.IsObject():
		return eitherObjectType(a, b)
	case isArrayType(a):
		return format.ArrayOf(eitherType(a.Element, b.Element))
	}
	return a
}

// eitherObjectType returns nil unless two objects have the same members, in the same order.
func eitherObjectType(a, b *format.Type) *format.Type {
	if !slices.EqualFunc(a.Members, b.Members, func(x, y format.Member) bool { return x.Name == y.Name }) {
		return nil
	}
	either := format.ObjectOf(a.Members...)
	for i, member := range b.Members {
		either.Members[i].Type = eitherType(either.Members[i].Type, member.Type)
	}
	return either
}
