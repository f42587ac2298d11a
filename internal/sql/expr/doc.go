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
// # Adding a scalar function
//
//  1. Write the function in the file for its subject, such as strings.go, math.go or calendar.go. Most functions take
//     one row's arguments, none of them NULL, and return a value.
//  2. Add a line to the table in functions.go. The parser, the planner and the evaluator all read that table.
//  3. If the result is a time, a length of time or one of the arguments, add a case to timesOf or choicesOf in
//     times.go.
//  4. Add examples to functions_test.go, and describe the function in docs/sql.md. Tests fail until both are there.
package expr
