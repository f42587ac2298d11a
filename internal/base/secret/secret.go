// Package secret holds passwords and certificates, and follows the files that they come from.
//
// A file is read again by its path at each use, so it may be rewritten, renamed over or swapped through a symbolic
// link. While a file cannot be used, its last usable content stays in force.
//
// No secret shows in an error, or when a value of this package is printed. No path shows in an error either, since a
// user can easily give a secret in place of a path. All types are safe for concurrent use.
package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is several times the size of a system's bundle of authorities.
const maxFileBytes = 4 << 20

// File is a path, with the name of the setting that gave it.
type File struct{ Setting, Path string }

// errorf returns an error whose message follows the setting's name.
func (f File) errorf(message string, args ...any) error {
	return fmt.Errorf("%s %w", f.Setting, fmt.Errorf(message, args...))
}

// read returns the file's text. Its errors name the setting, and not the path.
func (f File) read() (string, error) {
	if strings.Contains(f.Path, "-----BEGIN") {
		return "", f.errorf("must name a file, not hold its content")
	}

	content, err := readUpTo(f.Path, maxFileBytes+1)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	if err != nil {
		return "", f.errorf("names a file that cannot be read: %w", err)
	}
	if len(content) > maxFileBytes {
		return "", f.errorf("names a file of over %d MiB", maxFileBytes>>20)
	}
	return string(content), nil
}

// readUpTo reads the start of a file. If the file has a byte order mark, its text is converted to UTF-8.
func readUpTo(path string, maxBytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	return io.ReadAll(io.LimitReader(decoded, maxBytes))
}

// Files follows the files of secrets, and reports a file that becomes unusable later. The zero Files is ready for use.
type Files struct{ report atomic.Pointer[func(error)] }

// OnFailure sets the function that is called whenever a file is unusable, and its earlier content is used instead.
func (files *Files) OnFailure(report func(error)) { files.report.Store(&report) }

// follow calls load once, and returns the error of that call. The function that it returns calls load again, never
// concurrently, and gives the latest value that has loaded without an error.
func follow[T any](files *Files, load func() (T, error)) (func() T, error) {
	var mu sync.Mutex
	latest, err := load()

	return func() T {
		mu.Lock()
		defer mu.Unlock()

		value, err := load()
		if err == nil {
			latest = value
		} else if report := files.report.Load(); report != nil {
			(*report)(err)
		}
		return latest
	}, err
}

// Text gives a secret of one line. It is a function so that no printing can reach the secret.
type Text func() string

// Fixed returns a Text that never changes.
func Fixed(text string) Text { return func() string { return text } }

// Text follows a file of one line, without the space around that line. Unless check is nil, it may refuse a line.
func (files *Files) Text(file File, check func(string) error) (Text, error) {
	return follow(files, func() (string, error) {
		line, err := file.readLine()
		if err != nil || check == nil {
			return line, err
		}
		return line, check(line)
	})
}

func (f File) readLine() (string, error) {
	text, err := f.read()
	if err != nil {
		return "", err
	}

	line := strings.TrimSpace(text)
	if line == "" {
		return "", f.errorf("names an empty file")
	}
	if strings.ContainsAny(line, "\r\n\x00") {
		return "", f.errorf("must name a file with one line of text, which is the value alone")
	}
	return line, nil
}
