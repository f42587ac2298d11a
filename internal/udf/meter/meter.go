// Package meter rewrites a WebAssembly module so that it cannot run for long
// without calling the host.
//
// Compiled code cannot be preempted, so it must come back by itself, both to be
// stopped and to let the garbage collector run. wazero's WithCloseOnContextDone
// comes back at every turn of a loop, which in Go's code is nearly every branch:
// it makes a Go guest three to six times as slow, as BenchmarkTimeLimit in
// package udf shows. Nor does it stop recursion that has no loop.
//
// Here each turn, each function that calls and each 64 bytes of a bulk operation
// take a unit of fuel from a global, and the host is called only when that runs
// out. The jumps of Go's code are shortened on the way, which repays the cost.
package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The function that a rewritten module imports last. It takes nothing, and
// returns new fuel as an i32.
const (
	ImportModule = "sessionizer_meter"
	ImportName   = "refuel"
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom  = 0
	sectionType    = 1
	sectionImport  = 2
	sectionTable   = 4
	sectionGlobal  = 6
	sectionExport  = 7
	sectionStart   = 8
	sectionElement = 9
	sectionCode    = 10

	externFunction = 0
	externGlobal   = 3
)

type section struct {
	id   byte
	body []byte
}

// rewriter holds the indexes of what is added, each known once its section is read.
type rewriter struct {
	refuelType uint64
	refuel     uint64 // the module's own functions move up by one from here
	fuel       uint64 // a global; the next one is scratch

	chargeStep, chargeBulk []byte // code
}

// Rewrite returns the module with metering, and without its custom sections.
// It refuses what is not in WebAssembly 2.0, and leaves validation to the compiler.
func Rewrite(module []byte) ([]byte, error) {
	sections, err := split(module)
	if err != nil {
		return nil, err
	}
	var w rewriter
	out := append(make([]byte, 0, len(module)*5/4), header...)
	for _, s := range sections {
		r := &reader{rest: s.body}
		body := w.section(s.id, r)
		if len(r.rest) > 0 {
			r.fail(errMalformed)
		}
		if r.err != nil {
			return nil, r.err
		}
		out = appendSized(append(out, s.id), body)
	}
	return out, nil
}

// split returns the sections, among them all that are added to.
func split(module []byte) (sections []section, err error) {
	rest, ok := bytes.CutPrefix(module, []byte(header))
	if !ok && bytes.HasPrefix(module, []byte(header[:4])) {
		return nil, errors.New("it is not a core WebAssembly module of version 1; components are not supported")
	} else if !ok {
		return nil, errors.New("it is not a WebAssembly module")
	}
	r := reader{rest: rest}
	for len(r.rest) > 0 {
		if s := (section{r.byte(), r.sized()}); s.id != sectionCustom {
			sections = append(sections, s)
		}
	}
	for _, id := range []byte{sectionType, sectionImport, sectionGlobal} {
		at := slices.IndexFunc(sections, func(s section) bool { return s.id >= id })
		if at < 0 {
			at = len(sections)
		}
		if at == len(sections) || sections[at].id != id {
			sections = slices.Insert(sections, at, section{id, []byte{0}})
		}
	}
	return sections, r.err
}

func (w *rewriter) section(id byte, r *reader) []byte {
	whole := r.rest
	switch id {
	case sectionType:
		return w.types(r)
	case sectionImport:
		return w.imports(r)
	case sectionTable:
		skipTables(r)
		return whole
	case sectionGlobal:
		return w.globals(r)
	case sectionExport:
		return vector(nil, r, w.export)
	case sectionStart:
		return w.function(nil, r)
	case sectionElement:
		return vector(nil, r, w.element)
	case sectionCode:
		return vector(nil, r, w.body)
	default:
		return r.bytes(uint64(len(whole)))
	}
}

// vector rewrites each element of a vector.
func vector(dst []byte, r *reader, element func([]byte, *reader) []byte) []byte {
	n := r.count()
	dst = binary.AppendUvarint(dst, n)
	for ; n > 0 && r.err == nil; n-- {
		dst = element(dst, r)
	}
	return dst
}

// function rewrites a function's index.
func (w *rewriter) function(dst []byte, r *reader) []byte {
	index := r.number()
	if index >= w.refuel {
		index++
	}
	return binary.AppendUvarint(dst, index)
}

func (w *rewriter) types(r *reader) []byte {
	w.refuelType = r.count()
	out := append(binary.AppendUvarint(nil, w.refuelType+1), r.rest...)
	for range w.refuelType {
		skipFunctionType(r)
	}
	return append(out, typeFunction, 0, 1, typeI32)
}

func (w *rewriter) imports(r *reader) []byte {
	w.refuel = r.count()
	out := append(binary.AppendUvarint(nil, w.refuel+1), r.rest...)
	for range w.refuel {
		if module, name := r.sized(), r.sized(); r.byte() != externFunction {
			r.fail(fmt.Errorf("it imports %q from %q, and only functions are provided", name, module))
		}
		r.skip(1)
	}
	out = appendSized(appendSized(out, []byte(ImportModule)), []byte(ImportName))
	return binary.AppendUvarint(append(out, externFunction), w.refuelType)
}

func (w *rewriter) globals(r *reader) []byte {
	w.fuel = r.count()
	out := binary.AppendUvarint(nil, w.fuel+2)
	for range w.fuel {
		out = w.expression(append(out, valueType(r), r.byte()), r)
	}
	w.assembleCharges()
	return append(out, bytes.Repeat([]byte{typeI32, 1, opI32Const, 0, opEnd}, 2)...)
}

func (w *rewriter) export(dst []byte, r *reader) []byte {
	name := r.sized()
	kind := r.byte()
	dst = append(appendSized(dst, name), kind)
	switch kind {
	case externFunction:
		return w.function(dst, r)
	case externGlobal:
		return binary.AppendUvarint(dst, w.global(r))
	default:
		return binary.AppendUvarint(dst, r.number())
	}
}

// global reads a global's index, which must not reach those that are added.
func (w *rewriter) global(r *reader) uint64 {
	index := r.number()
	if index >= w.fuel {
		r.fail(errMalformed)
	}
	return index
}

func (w *rewriter) element(dst []byte, r *reader) []byte {
	const inactive, explicitTable, expressions = 1, 2, 4
	flags := r.number()
	dst = binary.AppendUvarint(dst, flags)
	if flags&inactive == 0 {
		if flags&explicitTable != 0 {
			dst = binary.AppendUvarint(dst, r.number())
		}
		dst = w.expression(dst, r)
	}
	hasType := flags&(inactive|explicitTable) != 0
	if flags&expressions != 0 {
		if hasType {
			dst = append(dst, valueType(r))
		}
		return vector(dst, r, w.expression)
	}
	if hasType {
		dst = append(dst, r.byte())
	}
	return vector(dst, r, w.function)
}
