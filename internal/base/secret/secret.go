// Package secret holds passwords and certificates, and follows the files that they come from.
//
// A file is read again at each use, by its path, so it may be rewritten, renamed over or
// swapped by a symbolic link. While it cannot be used, what it last held stands. No secret
// shows in an error, or when a value of this package is printed. Nor does a path, since a
// secret is easily given in place of one. All types are safe for concurrent use.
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

// maxFileBytes is several times a system's bundle of authorities.
const maxFileBytes = 4 << 20

// File is a path, and the setting that gave it.
type File struct{ Setting, Path string }

func (f File) errorf(message string, args ...any) error {
	return fmt.Errorf("%s "+message, append([]any{f.Setting}, args...)...)
}

func (f File) read() (string, error) {
	if strings.Contains(f.Path, "-----BEGIN") {
		return "", f.errorf("must name a file, not hold its content")
	}
	var content []byte
	file, err := os.Open(f.Path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	switch {
	case err != nil:
		return "", f.errorf("names a file that cannot be read: %w", err)
	case len(content) > maxFileBytes:
		return "", f.errorf("names a file of over %d MiB", maxFileBytes>>20)
	}
	return string(content), nil
}

// Files opens secrets, and reports those that go bad later. The zero Files is ready for use.
type Files struct{ report atomic.Pointer[func(error)] }

// OnFailure sets what is called each time that a file is passed over for what it held before.
func (files *Files) OnFailure(report func(error)) { files.report.Store(&report) }

// follow loads a value, and returns a function that gives the latest to have loaded.
func follow[T any](files *Files, load func() (T, error)) (func() T, error) {
	var mu sync.Mutex
	last, err := load()
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if now, err := load(); err == nil {
			last = now
		} else if report := files.report.Load(); report != nil {
			(*report)(err)
		}
		return last
	}, err
}

// Text is a secret of one line. It is a function so that no printing can reach it.
type Text func() string

// Fixed returns a Text that never changes.
func Fixed(text string) Text { return func() string { return text } }

// Text follows a file of one line, less the space around it. check may refuse a line, or be nil.
func (files *Files) Text(f File, check func(string) error) (Text, error) {
	return follow(files, func() (string, error) {
		text, err := f.read()
		text = strings.TrimSpace(text)
		switch {
		case err != nil:
			return "", err
		case text == "":
			return "", f.errorf("names an empty file")
		case strings.ContainsAny(text, "\r\n\x00"):
			return "", f.errorf("must name a file with one line of text, which is the value alone")
		case check != nil:
			return text, check(text)
		}
		return text, nil
	})
}
