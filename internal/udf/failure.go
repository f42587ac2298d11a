package udf

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tetratelabs/wazero/sys"
)

const (
	maxStderrBytes  = 8 << 10
	maxMessageBytes = 200 // how much of a guest's text an error quotes
)

// stderrBuffer keeps the start of what a guest writes to stderr during one call.
type stderrBuffer []byte

func (b *stderrBuffer) Write(data []byte) (int, error) {
	kept := min(len(data), maxStderrBytes-len(*b))
	*b = append(*b, data[:kept]...)
	return len(data), nil
}

// crashMessage returns a panic's message as Go or Rust prints it, or else the last line.
func (b stderrBuffer) crashMessage() string {
	lines := strings.Split(strings.TrimSpace(string(b)), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return line
		}
		if at := strings.Index(line, "panicked at "); at >= 0 {
			// Rust prints the place on this line, and the message on the next.
			placeAndMessage := strings.Join(lines[i:min(i+2, len(lines))], " ")
			return placeAndMessage[at:]
		}
	}
	return lines[len(lines)-1]
}

// explain turns an error from wazero into one line that says what the guest did.
func (s *sandbox) explain(err error) error {
	if errors.Is(err, ErrTimeout) {
		return fmt.Errorf("%w (the limit is %s)", ErrTimeout, s.timeout)
	}
	if s.memory.refused {
		return fmt.Errorf("ran out of memory (the limit is %s)", sizeText(s.limits.MemoryBytes))
	}

	var what string
	if exit, exited := errors.AsType[*sys.ExitError](err); exited {
		what = fmt.Sprintf("exited with status %d", exit.ExitCode())
	} else {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		what = "trapped (" + oneLine(strings.TrimPrefix(firstLine, "wasm error: ")) + ")"
	}
	if message := s.stderr.crashMessage(); message != "" {
		what += ": " + oneLine(message)
	}
	return errors.New(what)
}

// oneLine makes a guest's text short, valid and safe to print.
func oneLine(text string) string {
	var line strings.Builder
	for _, r := range text {
		if line.Len() >= maxMessageBytes {
			return line.String() + "..."
		}
		if !unicode.IsPrint(r) {
			r = ' '
		}
		line.WriteRune(r)
	}
	return strings.TrimSpace(line.String())
}

func sizeText(size int64) string {
	if size%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", size>>20)
	}
	return fmt.Sprintf("%d KiB", size>>10)
}
