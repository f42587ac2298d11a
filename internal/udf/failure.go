package udf

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tetratelabs/wazero/sys"
)

const (
	maxCapture = 8 << 10
	maxMessage = 200 // bytes of a guest's words in an error
)

// capture keeps the start of what a guest writes to stderr in one call.
type capture []byte

func (c *capture) Write(b []byte) (int, error) {
	*c = append(*c, b[:min(len(b), maxCapture-len(*c))]...)
	return len(b), nil
}

// lastWords returns the panic's message as Go or Rust prints it, or else the last line.
func (c capture) lastWords() string {
	lines := strings.Split(strings.TrimSpace(string(c)), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return line
		}
		if at := strings.Index(line, "panicked at "); at >= 0 {
			return strings.Join(lines[i:min(i+2, len(lines))], " ")[at:]
		}
	}
	return lines[len(lines)-1]
}

// explain words an error from wazero.
func (s *sandbox) explain(err error) error {
	var what string
	exit, exited := errors.AsType[*sys.ExitError](err)
	switch {
	case errors.Is(err, ErrTimeout):
		return fmt.Errorf("%w (the limit is %s)", ErrTimeout, s.allowed)
	case s.memory.refused:
		return fmt.Errorf("ran out of memory (the limit is %s)", sizeText(s.limits.MemoryBytes))
	case exited:
		what = fmt.Sprintf("exited with status %d", exit.ExitCode())
	default:
		first, _, _ := strings.Cut(err.Error(), "\n")
		what = "trapped (" + oneLine(strings.TrimPrefix(first, "wasm error: ")) + ")"
	}
	if words := s.stderr.lastWords(); words != "" {
		what += ": " + oneLine(words)
	}
	return errors.New(what)
}

// oneLine makes a guest's text short, valid and safe to print.
func oneLine(text string) string {
	var line strings.Builder
	for _, r := range text {
		if line.Len() >= maxMessage {
			return line.String() + "..."
		}
		if !unicode.IsPrint(r) {
			r = ' '
		}
		line.WriteRune(r)
	}
	return strings.TrimSpace(line.String())
}
