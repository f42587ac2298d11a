// Package wholefile replaces a file all at once, so that a reader finds either the old content or all of the new.
package wholefile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Draft is the new content of a file. It has a hidden name in the file's folder until Commit.
type Draft struct {
	file *os.File
	path string // as the user gave it
	// target is the path with its links followed. It is empty for a pipe or a device, which is written directly.
	target string
}

// Create begins a Draft. The caller must call Discard, which does nothing after Commit.
func Create(path string) (*Draft, error) {
	d := &Draft{path: path, target: path}
	old, err := os.OpenFile(path, os.O_WRONLY, 0) // a file that may not be written may not be replaced either
	if errors.Is(err, fs.ErrNotExist) {
		d.target = followToAbsent(path)
		return d, d.open(0o666)
	}
	if err != nil {
		return nil, d.explain(err)
	}

	info, err := old.Stat()
	if err == nil && !info.Mode().IsRegular() {
		return &Draft{file: old, path: path}, nil
	}
	if err := cmp.Or(err, old.Close()); err != nil {
		return nil, d.explain(err)
	}
	d.target, err = filepath.EvalSymlinks(path)
	if err != nil {
		return nil, d.explain(err)
	}
	if err := d.open(info.Mode().Perm()); err != nil {
		return nil, err
	}
	_ = d.file.Chmod(info.Mode().Perm()) // this undoes the umask, on a file system that has modes
	return d, nil
}

// followToAbsent follows any links at the end of a path that leads to no file. Links that form a loop give another
// error than fs.ErrNotExist, so these have an end.
func followToAbsent(path string) string {
	next, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if !filepath.IsAbs(next) {
		folder, _ := filepath.Split(path)
		next = folder + next // filepath.Join would cancel a .. against a folder that may be a link
	}
	return followToAbsent(next)
}

func (d *Draft) open(mode fs.FileMode) (err error) {
	folder, _ := filepath.Split(d.target)
	hidden := folder + ".sessionizer-" + rand.Text() + ".tmp"
	d.file, err = os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return d.explain(err)
}

// Write implements io.Writer.
func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	return n, d.explain(err)
}

// Commit puts the Draft in the file's place.
func (d *Draft) Commit() error {
	if d.target == "" {
		return d.explain(d.file.Close())
	}
	if err := cmp.Or(d.file.Sync(), d.file.Close()); err != nil {
		return d.explain(err)
	}
	return d.explain(os.Rename(d.file.Name(), d.target))
}

// Discard deletes the Draft. Any goroutine may call it at any time.
func (d *Draft) Discard() {
	_ = d.file.Close()
	if d.target != "" {
		_ = os.Remove(d.file.Name())
	}
}

// explain names the user's file in an error, in place of the hidden one.
func (d *Draft) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", d.path, cmp.Or(errors.Unwrap(err), err))
}

// Write replaces a file with some bytes.
func Write(path string, content []byte) error {
	draft, err := Create(path)
	if err != nil {
		return err
	}
	defer draft.Discard()

	if _, err := draft.Write(content); err != nil {
		return err
	}
	return draft.Commit()
}
