package spool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheBytesComeBackFromMemoryAndFromAFile(t *testing.T) {
	for _, memoryBytes := range []int{0, 5, 8, 9} {
		s := New(memoryBytes)
		for _, part := range []string{"abc", "def", "ghi"} {
			_, err := io.WriteString(s, part)
			testbed.Must(t, err)
		}

		middle := make([]byte, 4)
		_, err := s.ReadAt(middle, 2)
		testbed.Must(t, err)
		var all strings.Builder
		_, err = s.WriteTo(&all)
		testbed.Must(t, err)

		hasFile := s.file != nil
		if string(middle) != "cdef" || all.String() != "abcdefghi" || hasFile != (memoryBytes < 9) {
			t.Errorf("with %d bytes of memory: got %q and %q; a file: %t", memoryBytes, middle, &all, hasFile)
		}
		s.Close()
	}
}

func TestTheFileIsPrivateAndHasNoNameWhileItIsOpen(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	s := New(0)
	defer s.Close()
	_, err := io.WriteString(s, "secret")
	testbed.Must(t, err)

	info, err := s.file.Stat()
	testbed.Must(t, err)
	names, err := os.ReadDir(folder)
	testbed.Must(t, err)
	if filepath.Dir(s.file.Name()) != folder || info.Mode().Perm() != 0o600 || len(names) > 0 {
		t.Errorf("%s has the mode %s, and the folder holds %v", s.file.Name(), info.Mode(), names)
	}
}

func TestAnErrorNamesTheFolderAndTheCause(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", folder)
	s := New(0)
	defer s.Close()
	_, err := io.WriteString(s, "x")
	testbed.Mentions(t, fmt.Sprint(err), "cannot create a temporary file in "+folder+": no such file")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v hides its cause", err)
	}
}
