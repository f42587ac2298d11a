// Package operatortest tests an operator by itself, with no engine.
//
// A test is a script. The planner turns the script's query into a description of one
// stage, and the test's Factory builds the operator from that. Every script runs
// once a step at a time, and then again with other batch sizes, with an Output that
// fills at once, with checkpoints and restores, and across rescales. All runs must agree,
// and keep the contracts of package operator.
//
// # Scripts
//
// A file holds any number of scripts. Times are in seconds.
//
//	# A comment.
//	query SELECT …       begins a script; the query must have one stage
//	set lateness 5s      the settings come before the first step
//	set ttl 1m
//	set early            says that there will be early panes
//	set interleaved      says that events with one time may come in any order of position
//	event 1.5 k=a x=3    an event, with its time and its fields
//	event 1.5@7 k=a      an event with the position 7, in place of its line's number
//	duplicate 2 k=a      an event that the Gate refuses
//	watermark 10         raises the watermark; events never do
//	early                asks for early panes
//	flush                raises the watermark to the horizon until it stays there
//	size                 prints the operator's Size
//	horizon              prints its Horizon
//	show a               prints the windows that it holds for a key
//	erase a              erases a key
//	> …                  a line that the step before must print
//
// Any other line is an error. To regenerate the printed lines, run
//
//	go test ./internal/session -rewrite
//
// and read the difference.
package operatortest
