// Package spool holds bytes that may not fit in memory, until they are read back.
//
// A few bytes stay in memory, so that a small job needs no temporary folder. More go to a file in os.TempDir that only
// its owner can read. The file loses its name as soon as it is open, so the system frees it however the process ends.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Spool is written from start to end, and read at any offset. It is not safe for concurrent use.
type Spool struct {
	memoryBytes int
	memory      []byte   // all the bytes, until there is a file
	file        *os.File // nil until the bytes outgrow memoryBytes
	// isNamed means that the system does not remove a file that is open, as Windows does not.
	isNamed bool
}

// New returns an empty Spool that keeps up to memoryBytes in memory. The caller must close it.
func New(memoryBytes int) *Spool { return &Spool{memoryBytes: memoryBytes} }

// Write implements io.Writer. Its error is an *Error, after which the Spool can only be closed.
func (s *Spool) Write(p []byte) (int, error) {
	if s.file == nil {
		if len(s.memory)+len(p) <= s.memoryBytes {
			s.memory = append(s.memory, p...)
			return len(p), nil
		}
		if err := s.moveToFile(); err != nil {
			return 0, err
		}
	}
	n, err := s.file.Write(p)
	return n, newError("write", err)
}

func (s *Spool) moveToFile() error {
	file, err := os.CreateTemp("", "sessionizer-")
	if err != nil {
		return newError("create", err)
	}
	s.file = file
	s.isNamed = os.Remove(file.Name()) != nil

	_, err = file.Write(s.memory)
	s.memory = nil
	return newError("write", err)
}

// ReadAt fills p from an offset. The Spool must hold that many bytes there.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	if s.file == nil {
		return bytes.NewReader(s.memory).ReadAt(p, offset)
	}
	n, err := s.file.ReadAt(p, offset)
	return n, newError("read", err)
}

// WriteTo copies all the bytes to w. Nothing may be written to the Spool afterwards.
func (s *Spool) WriteTo(w io.Writer) (int64, error) {
	if s.file == nil {
		return bytes.NewReader(s.memory).WriteTo(w)
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return 0, newError("read", err)
	}
	// With the file's own WriteTo hidden, an error in writing does not name the temporary file.
	const copyBytes = 128 << 10
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{s.file}, make([]byte, copyBytes))
}

// Close gives back the space. It ignores errors, since the bytes are not needed any more.
func (s *Spool) Close() {
	s.memory = nil
	if s.file == nil {
		return
	}
	_ = s.file.Close()
	if s.isNamed {
		_ = os.Remove(s.file.Name())
	}
}

// Error is a failure of the temporary file. It names the folder, since the file has no name that a user could find.
type Error struct {
	action string
	cause  error
}

func newError(action string, cause error) error {
	if cause == nil {
		return nil
	}
	if ofPath, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = ofPath.Err
	}
	return &Error{action: action, cause: cause}
}

func (e *Error) Error() string {
	return fmt.Sprintf("cannot %s a temporary file in %s: %v", e.action, os.TempDir(), e.cause)
}

func (e *Error) Unwrap() error { return e.cause }
