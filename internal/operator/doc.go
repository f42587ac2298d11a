// Package operator holds what the operators of all stages share: the interfaces
// that the engine drives, the batches that go in and out, and a table of windows.
//
// An operator is pure: it does no I/O, reads no clock and starts no goroutine. Its
// results, early panes aside, are the same for all batch sizes and after any
// restore. The comments on [TimeTracker], [Processor], [Checkpointer] and
// [Inspector] give the order in which the caller must make its calls.
//
// Times are microseconds since 1970, and a window is [start, end). A window closes
// when the watermark reaches its end. It expires when the expiry, which is the
// watermark less the lateness, reaches its end.
//
// # Adding an operator
//
// The smallest example is in pass.go, and the smallest that aggregates is package running.
//
//  1. Describe the operator's window in internal/sql/windowspec, and have
//     internal/sql/plan put the description in a plan.Stage and in the plan's identity.
//  2. Add a kind of section to internal/data/wire/kinds.go, and its layout to
//     docs/internals.md.
//  3. Write a package under internal/operator whose type implements [Operator].
//     Embed [Table] if the operator aggregates, and [Clock] otherwise.
//  4. Construct the operator in newOperator, in internal/engine/job.go.
//  5. Test it with package operatortest, as running/running_test.go does: write
//     scripts in testdata, fill in their results with -rewrite, and fuzz Restore.
//  6. Add a query that uses the operator to internal/engine/testdata/queries.txt,
//     and a stored fixture to internal/engine/fixture_test.go.
package operator
