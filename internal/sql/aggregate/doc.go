// Package aggregate holds SQL's aggregate functions as mergeable accumulators.
//
// A Set keeps one accumulator of each of a query's aggregates for every slot, where a slot is a small number that an
// operator gives to a window. The caller grows the Set, loads each batch into an Arguments, and adds the batch's rows
// to their slots. A Set belongs to one goroutine at a time. Of each slot, the states that have no pointers lie
// together in one tuple of a slab.Tuples, which the operator may share.
//
// Every aggregate skips NULLs. Results do not depend on how rows are split into batches. Nor do they depend on the
// order in which rows arrive or slots merge, apart from the rounding of inexact numbers and the error of sketches.
//
// An accumulator's encoding is stored in checkpoints, so it must never change. Corrupt bytes fail the wire.Reader, or
// decode as some other valid state; they never cause a panic.
//
// A new aggregate takes a file of its own and an entry in definitions.go. CONTRIBUTING.md has all the steps.
package aggregate
