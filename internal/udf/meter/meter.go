// Package meter rewrites a WebAssembly module so that it cannot run for long
// without calling the host.
//
// Compiled code cannot be preempted, so it must return to the host by itself, both to be
// stopped and to let the garbage collector run. wazero's WithCloseOnContextDone
// returns at every iteration of a loop, which in Go's code is nearly every branch:
// it makes a Go guest three to six times as slow, as BenchmarkTimeLimit in
// package udf shows. Nor does it stop recursion that has no loop.
//
// In a rewritten module, each iteration, each function that calls another and each 64 bytes
// of a bulk operation take one unit of fuel from a global. The host is called only when
// the fuel runs out. The rewrite also shortens the jumps of Go's code, which repays the cost.
//
// The caller must provide the function ImportName, and must still validate the module.
package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// These name the function that a rewritten module imports last. It takes no arguments, and returns new fuel as an i32.
const (
	ImportModule = "sessionizer_meter"
	ImportName   = "refuel"
)

const (
	magic  = "\x00asm"
	header = magic + "\x01\x00\x00\x00"
)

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

// rewriter holds the indexes of what it adds to a module. Each index is known once its section has been read.
// Its methods read one construct, and append or return the rewritten form.
type rewriter struct {
	refuelType     uint64
	refuelFunction uint64 // the module's own functions move up by one from this index
	fuelGlobal     uint64 // the global after this one holds the length of a bulk operation

	// These are the instructions that charge for one step, and for a bulk operation.
	chargeStep, chargeBulk []byte
}

// Rewrite returns the module with metering, and without its custom sections.
// It refuses what is not in WebAssembly 2.0, and leaves validation to the compiler.
func Rewrite(module []byte) ([]byte, error) {
	sections, err := splitSections(module)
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
		out = append(out, s.id)
		out = appendSized(out, body)
	}
	return out, nil
}

// splitSections returns a module's sections without the custom ones. It inserts an empty section for each one that the
// rewrite adds to and the module lacks.
func splitSections(module []byte) (sections []section, err error) {
	if !bytes.HasPrefix(module, []byte(magic)) {
		return nil, errors.New("it is not a WebAssembly module")
	}
	rest, isVersion1 := bytes.CutPrefix(module, []byte(header))
	if !isVersion1 {
		return nil, errors.New("it is not a core WebAssembly module of version 1; components are not supported")
	}

	r := reader{rest: rest}
	for len(r.rest) > 0 {
		id := r.byte()
		body := r.sized()
		if id != sectionCustom {
			sections = append(sections, section{id: id, body: body})
		}
	}

	for _, id := range []byte{sectionType, sectionImport, sectionGlobal} {
		at := slices.IndexFunc(sections, func(s section) bool { return s.id >= id })
		if at < 0 {
			at = len(sections)
		}
		if at == len(sections) || sections[at].id != id {
			sections = slices.Insert(sections, at, section{id: id, body: []byte{0}})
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
		return rewriteVector(nil, r, w.export)
	case sectionStart:
		return w.functionIndex(nil, r)
	case sectionElement:
		return rewriteVector(nil, r, w.element)
	case sectionCode:
		return rewriteVector(nil, r, w.body)
	default:
		return r.bytes(uint64(len(whole)))
	}
}

// rewriteVector rewrites each element of a vector.
func rewriteVector(dst []byte, r *reader, element func([]byte, *reader) []byte) []byte {
	n := r.count()
	dst = binary.AppendUvarint(dst, n)
	for range n {
		if r.err != nil {
			break
		}
		dst = element(dst, r)
	}
	return dst
}

// functionIndex rewrites a function's index.
func (w *rewriter) functionIndex(dst []byte, r *reader) []byte {
	index := r.u32()
	if index >= w.refuelFunction {
		index++
	}
	return binary.AppendUvarint(dst, index)
}

// types adds the type of the refuel function.
func (w *rewriter) types(r *reader) []byte {
	count := r.count()
	w.refuelType = count
	out := binary.AppendUvarint(nil, count+1)
	out = append(out, r.rest...)
	for range count {
		skipFunctionType(r)
	}
	return append(out, typeFunction, 0, 1, typeI32) // no parameters, and one result
}

// imports adds the refuel function, and refuses every import that is not a function.
func (w *rewriter) imports(r *reader) []byte {
	count := r.count()
	w.refuelFunction = count
	out := binary.AppendUvarint(nil, count+1)
	out = append(out, r.rest...)
	for range count {
		module := r.sized()
		name := r.sized()
		if kind := r.byte(); kind != externFunction {
			r.fail(fmt.Errorf("it imports %q from %q, and only functions are provided", name, module))
		}
		r.skipNumbers(1)
	}

	out = appendSized(out, []byte(ImportModule))
	out = appendSized(out, []byte(ImportName))
	out = append(out, externFunction)
	return binary.AppendUvarint(out, w.refuelType)
}

// globals adds the fuel, and the global that holds the length of a bulk operation.
func (w *rewriter) globals(r *reader) []byte {
	count := r.count()
	w.fuelGlobal = count
	out := binary.AppendUvarint(nil, count+2)
	for range count {
		valueType := readValueType(r)
		mutability := r.byte()
		out = append(out, valueType, mutability)
		out = w.expression(out, r)
	}
	w.assembleCharges()

	mutableZero := []byte{typeI32, 1, opI32Const, 0, opEnd}
	return slices.Concat(out, mutableZero, mutableZero)
}

func (w *rewriter) export(dst []byte, r *reader) []byte {
	name := r.sized()
	kind := r.byte()
	dst = appendSized(dst, name)
	dst = append(dst, kind)
	switch kind {
	case externFunction:
		return w.functionIndex(dst, r)
	case externGlobal:
		return binary.AppendUvarint(dst, w.globalIndex(r))
	default:
		return binary.AppendUvarint(dst, r.u32())
	}
}

// globalIndex reads a global's index, which must not be the index of an added global.
func (w *rewriter) globalIndex(r *reader) uint64 {
	index := r.u32()
	if index >= w.fuelGlobal {
		r.fail(errMalformed)
	}
	return index
}

// element rewrites a segment of a table, whose flags say which parts it has.
func (w *rewriter) element(dst []byte, r *reader) []byte {
	const (
		inactive = 1 << iota
		explicitTable
		expressions
	)
	flags := r.u32()
	dst = binary.AppendUvarint(dst, flags)
	if flags&inactive == 0 {
		if flags&explicitTable != 0 {
			dst = binary.AppendUvarint(dst, r.u32())
		}
		dst = w.expression(dst, r)
	}

	hasType := flags&(inactive|explicitTable) != 0
	if flags&expressions != 0 {
		if hasType {
			dst = append(dst, readValueType(r))
		}
		return rewriteVector(dst, r, w.expression)
	}
	if hasType {
		dst = append(dst, r.byte())
	}
	return rewriteVector(dst, r, w.functionIndex)
}
