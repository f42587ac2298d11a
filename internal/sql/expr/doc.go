// Package expr holds SQL's scalar expressions, and evaluates them a column at a time.
//
// The planner builds an Expr from inputs, constants and calls. An Expr is immutable once planned, and may be shared.
// Its spelling, which String returns, is stored in checkpoints and must never change.
//
// To evaluate expressions, a caller makes an Evaluator for each from one Scope. For every batch it calls Scope.Begin,
// then Eval, and then uses only the first Scope.Rows rows. A Scope and its Evaluators belong to one goroutine.
//
// Only the user's own functions can fail. A built-in function that has no answer for its arguments gives NULL, so
// that one odd event cannot stop a stream, and the Scope records a Loss.
//
// A new scalar function takes a line in the table in functions.go. CONTRIBUTING.md has all the steps.
package expr
