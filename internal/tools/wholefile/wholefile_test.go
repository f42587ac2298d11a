package wholefile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/wholefile"
)

func TestADraftLeavesNoTraceUntilItIsCommitted(t *testing.T) {
	path := testbed.File(t, "a.csv", "old")
	draft, err := wholefile.Create(path)
	testbed.Must(t, err)
	_, err = draft.Write([]byte("new"))
	testbed.Must(t, err)
	draft.Discard()

	entries, err := os.ReadDir(filepath.Dir(path))
	testbed.Must(t, err)
	if draft.Commit() == nil || len(entries) != 1 || testbed.Content(t, path) != "old" {
		t.Errorf("the folder has %v, and the file %q", entries, testbed.Content(t, path))
	}
}

func TestAFileKeepsItsModeAndItsLinks(t *testing.T) {
	path := testbed.File(t, "a.csv", "old")
	link := filepath.Join(t.TempDir(), "link.csv")
	testbed.Must(t, os.Chmod(path, 0o660))
	testbed.Must(t, os.Symlink(path, link))

	testbed.Must(t, wholefile.Write(link, []byte("new")))
	info, err := os.Stat(path)
	testbed.Must(t, err)
	if info.Mode() != 0o660 || testbed.Content(t, path) != "new" {
		t.Errorf("the file has the mode %v, and %q", info.Mode(), testbed.Content(t, path))
	}
}

func TestALinkMayLeadToAFileThatIsYetToBeWritten(t *testing.T) {
	folder := t.TempDir()
	link := filepath.Join(folder, "link.csv")
	testbed.Must(t, os.Symlink("a.csv", link))

	testbed.Must(t, wholefile.Write(link, []byte("new")))
	if got := testbed.Content(t, filepath.Join(folder, "a.csv")); got != "new" {
		t.Errorf("the file has %q", got)
	}
}

func TestAnErrorNamesTheUsersFile(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent", "a.csv")} {
		err := wholefile.Write(path, nil)
		if err == nil {
			t.Fatalf("%s was written", path)
		}
		testbed.Mentions(t, err.Error(), "cannot write "+path+": ")
	}
}
