// Package eventfile finds the files of events that a command's arguments name: files, folders and stdin.
//
// Find lists them, with the columns that their folders' names give them (partition.go). File.ReadEvents reads one as
// whole events.
package eventfile

import (
	"io"
	"os"

	"github.com/sessionizer/sessionizer/internal/format"
)

// File is a file of events, or a pipe.
type File struct {
	Name string
	Open func() (io.ReadCloser, error)
	// IsRegular means that the input is a file, and not a pipe. Open may then be called twice, and each reader must
	// start from the beginning, whatever the other does.
	IsRegular bool
	// Info is nil if the system knows nothing of the file.
	Info os.FileInfo
	// Partitions are the columns that the folders in the file's path give to each of its events.
	Partitions []format.Constant
}

// TotalSize adds up the sizes of some files, as far as those are known.
func TotalSize(files []File) (size int64) {
	for _, f := range files {
		if f.Info != nil {
			size += f.Info.Size()
		}
	}
	return size
}

func named(path string, info os.FileInfo) File {
	return File{
		Name:      path,
		Open:      func() (io.ReadCloser, error) { return os.Open(path) },
		IsRegular: info.Mode().IsRegular(),
		Info:      info,
	}
}

// standardInput treats a regular file that the shell has opened, as with "< FILE", like one that is named. Such a file
// is read from where the shell has left it.
func standardInput(name string, stdin io.Reader) File {
	input := File{Name: name}
	input.Open = func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
	file, isFile := stdin.(*os.File)
	if !isFile {
		return input
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return input
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return input
	}

	// The file counts as read from here on, so that naming it again gives nothing, as with a pipe.
	_, _ = file.Seek(0, io.SeekEnd)
	input.Info = info
	input.IsRegular = true
	input.Open = func() (io.ReadCloser, error) {
		return section{SectionReader: io.NewSectionReader(file, start, max(0, info.Size()-start))}, nil
	}
	return input
}

// section is a part of a file that stays open.
type section struct{ *io.SectionReader }

func (section) Close() error { return nil }
