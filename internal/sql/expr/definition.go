package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// function holds all that is known about one built-in function or operator.
type function struct {
	arity
	returns typeRule
	explain explainer // nil if a NULL result is never a Loss
	implementation
	traits trait
	// zoneAt, unless it is 0, is the index of an optional last argument: the zone of the time at index timeAt.
	timeAt, zoneAt int
}

// define returns an entry of the table of functions.
func define(minArgs, maxArgs int, returns typeRule, explain explainer, impl implementation, traits ...trait) function {
	f := function{
		arity:          arity{min: minArgs, max: maxArgs},
		returns:        returns,
		explain:        explain,
		implementation: impl,
	}
	for _, t := range traits {
		f.traits |= t
	}
	return f
}

// zoned makes a function's last argument an optional zone for the time at index timeAt. If a query leaves the zone
// out, the planner supplies it.
func (f function) zoned(timeAt int) function {
	f.timeAt = timeAt
	f.zoneAt = f.max - 1
	return f
}

// omitsZone reports whether a call with the given number of arguments leaves out the function's optional zone.
func (f function) omitsZone(args int) bool { return f.zoneAt > 0 && f.zoneAt == args }

// trait is a property of a function that changes how it is called or spelled.
type trait uint8

const (
	// takesNulls means that the function gets NULL arguments. Otherwise a NULL argument gives NULL without a call.
	takesNulls trait = 1 << iota
	// infix means that a call with two arguments is spelled with the name between them.
	infix
	// onBytes means that the function gets the bytes of a binary Kafka key or header, not their hexadecimal.
	onBytes
	// opaque means that the result's text does not show a U+FFFD of an argument, as a hash does not.
	opaque
	// packs means that the result is an object, which the kernel gives in the packed form of object.go.
	packs
	// sorts means that the function sorts its only argument, which costs more than reading it. See maxWork.
	sorts
)

func (f function) has(t trait) bool { return f.traits&t != 0 }

// kernel computes one row. It may build text in scratch, which comes empty and stays valid until the next call.
type kernel func(scratch *[]byte, args []value.Value) value.Value

// batchKernel appends a value to out for each of the rows [from, to). It stops with an error at a row that fails. It
// may also stop early, after at least one row, if the rows take long or give much text.
type batchKernel func(args []*column.Column, from, to int, out *column.Column) error

// implementation computes a function. Exactly one of its fields is set.
type implementation struct {
	kernel   kernel
	prepare  func(*site) (kernel, error)
	newBatch func() batchKernel
}

// simple implements a function that needs only one row's arguments.
func simple(f func(args []value.Value) value.Value) implementation {
	return withScratch(func(_ *[]byte, args []value.Value) value.Value { return f(args) })
}

// withScratch implements a function that builds its result's text in a buffer.
func withScratch(k kernel) implementation { return implementation{kernel: k} }

// prepared implements a function whose kernel is made when the call is planned. It suits a function that needs
// constant arguments, or the Times of its arguments. Evaluators on different goroutines share the kernel.
func prepared(prepare func(*site) (kernel, error)) implementation {
	return implementation{prepare: prepare}
}

// batched implements a costly function. Each Scope makes a kernel of its own, and calls it only for the rows that
// need it.
func batched(newBatch func() batchKernel) implementation { return implementation{newBatch: newBatch} }

// arity bounds a function's number of arguments. Both bounds are inclusive.
type arity struct{ min, max int }

// many is the arity's upper bound for a function that takes any number of arguments.
const many = 1 << 30

func (a arity) check(name string, args int) error {
	if args < a.min || args > a.max {
		return fmt.Errorf("%s takes %s, not %d", name, a.describe(), args)
	}
	return nil
}

func (a arity) describe() string {
	switch {
	case a.max == many:
		return fmt.Sprintf("%d or more arguments", a.min)
	case a.min < a.max:
		return fmt.Sprintf("%d to %d arguments", a.min, a.max)
	case a.min == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", a.min)
}

func canonicalName(name string) string { return cmp.Or(aliases[name], name) }

// Names returns every name by which a query can call a function, sorted.
func Names() []string {
	names := slices.AppendSeq([]string{ListFilter, ListTransform}, maps.Keys(aliases))
	for name := range functions {
		if name[0] >= 'a' && name[0] <= 'z' {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
