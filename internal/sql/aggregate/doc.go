// Package aggregate holds SQL's aggregate functions as mergeable accumulators.
//
// A Set keeps one accumulator of each of a query's aggregates for every slot, where a slot is a small number that an
// operator gives to a window. The caller grows the Set, loads each batch into an Arguments, and adds the batch's rows
// to their slots. A Set belongs to one goroutine at a time.
//
// Every aggregate skips NULLs. Results do not depend on how rows are split into batches. Nor do they depend on the
// order in which rows arrive or slots merge, apart from the rounding of inexact numbers and the error of sketches.
//
// An accumulator's encoding is stored in checkpoints, so it must never change. Corrupt bytes fail the wire.Reader, or
// decode as some other valid state; they never cause a panic.
//
// # Adding an aggregate
//
//  1. Implement the accumulator interface of accumulator.go in a file of its own. count.go is the smallest example.
//  2. Add an entry to the table in definitions.go. The planner, windows, frames and migrations all read that table.
//  3. Add a case to the table in model_test.go, with a naive model and the stored bytes. The tests of adding, merging,
//     migrating and corrupt input then cover the aggregate.
//  4. Describe the aggregate in docs/sql.md and its stored layout in docs/internals.md, and add a fixture that uses it
//     to internal/engine/testdata.
package aggregate
