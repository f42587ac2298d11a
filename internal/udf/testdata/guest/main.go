// Command guest has functions that behave, and misbehave, for tests.
//
// It imports little, since tests compile it under the race detector.
package main

import (
	"errors"
	"math"
	"strings"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/guest"
)

var (
	calls    int64
	retained [][]byte
)

func main() {}

func init() {
	guest.Register(
		guest.Function{Name: "echo", MinArgs: 1, MaxArgs: 1, Call: last},
		guest.Function{Name: "to_lower", MinArgs: 1, MaxArgs: 1, Returns: guest.KindString, Call: lower},
		unary("to_json", func(x guest.Value) guest.Value { return guest.JSON(text(x)) }),
		unary("kind_of", func(x guest.Value) guest.Value { return guest.String(x.Kind().String()) }),
		unary("text_of_size", func(x guest.Value) guest.Value { return guest.String(strings.Repeat("x", number(x))) }),

		on("fail_on", "boom", func() { panic("boom") }),
		on("exit_on", "exit", exit),
		on("crash_on", "crash", crash),
		on("spin_on", "spin", spin),
		on("hog_on", "hog", hog),

		// These two are harmless for one row, but not for very many rows in one call.
		unary("leak", leak),
		unary("work", work),

		guest.Function{Name: "error_on", MinArgs: 1, MaxArgs: 1, Call: errorOn},
		guest.Function{Name: "Only_Int", MinArgs: 1, MaxArgs: 1, Returns: guest.KindInt, Call: last},
		guest.Function{Name: "last_arg", MaxArgs: 8, Call: last},
		guest.Function{Name: "calls", Returns: guest.KindInt, Call: count},
		guest.Function{Name: "world", Returns: guest.KindString, Call: world},
	)
}

func text(x guest.Value) string {
	s, _ := x.Text()
	return s
}

func number(x guest.Value) int {
	n, _ := x.Int()
	return int(n)
}

func unary(name string, f func(guest.Value) guest.Value) guest.Function {
	call := func(args []guest.Value) (guest.Value, error) { return f(args[0]), nil }
	return guest.Function{Name: name, MinArgs: 1, MaxArgs: 1, Call: call}
}

// on makes a function that returns its argument. If the argument is the given word, the function acts first.
func on(name, word string, act func()) guest.Function {
	return unary(name, func(x guest.Value) guest.Value {
		if text(x) == word {
			act()
		}
		return x
	})
}

func exit() {
	println("giving\x1b up")
	syscall.Exit(3)
}

// crash panics in another goroutine, where package guest cannot recover.
func crash() {
	go panic("crash")
	select {}
}

func leak(x guest.Value) guest.Value {
	retained = append(retained, make([]byte, number(x)))
	return x
}

func spin() {
	for {
		calls++
	}
}

func hog() {
	for {
		retained = append(retained, make([]byte, 4<<20))
	}
}

func work(x guest.Value) guest.Value {
	for range number(x) {
		calls = calls*31%math.MaxInt32 + 1
	}
	return x
}

func lower(args []guest.Value) (guest.Value, error) {
	if s, ok := args[0].Text(); ok {
		return guest.String(strings.ToLower(s)), nil
	}
	return guest.Null(), nil
}

func errorOn(args []guest.Value) (guest.Value, error) {
	if message, ok := strings.CutPrefix(text(args[0]), "error"); ok {
		return guest.Null(), errors.New("refused" + message)
	}
	return args[0], nil
}

func last(args []guest.Value) (guest.Value, error) {
	if len(args) == 0 {
		return guest.Null(), nil
	}
	return args[len(args)-1], nil
}

// count is not pure: it tells how many rows this instance has had.
func count([]guest.Value) (guest.Value, error) {
	calls++
	return guest.Int(calls), nil
}

// world sleeps for a day, and tells what it can see.
func world([]guest.Value) (guest.Value, error) {
	time.Sleep(24 * time.Hour)
	seen := append(syscall.Environ(), time.Now().UTC().Format(time.DateOnly))
	if _, err := syscall.Open(".", syscall.O_RDONLY, 0); err == nil {
		seen = append(seen, "files")
	}
	random := make([]byte, 8)
	err := syscall.RandomGet(random)
	for i := range random {
		random[i] = 'a' + random[i]%26
	}
	return guest.String(strings.Join(append(seen, string(random)), " ")), err
}
