package eventfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
)

// Find returns the files that some paths name, before any is read. With no paths, and for "-", the file is stdin.
// A folder stands for the files in it and below it, in the order of their names. Find calls warn for each file that it
// leaves out of a folder, unless the file's name says that it holds no events.
func Find(paths []string, stdin io.Reader, warn func(message string)) (files []File, err error) {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		found, err := filesAt(path, stdin, warn)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	typePartitions(files)
	return files, nil
}

func filesAt(path string, stdin io.Reader, warn func(string)) ([]File, error) {
	switch path {
	case "-":
		return []File{standardInput("stdin", stdin)}, nil
	case "/dev/stdin": // not every system opens this afresh
		return []File{standardInput(path, stdin)}, nil
	}

	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		file := named(path, info)
		if partitions := partitionsOf(path); len(partitions) > 0 && declaresColumns(file) {
			file.Partitions = partitions
		}
		return []File{file}, nil
	}

	files, err := appendFolder(nil, path, []os.FileInfo{info})
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the folder %s has no files of events; names that start with _ or . are left out", path)
	}
	for i := range files {
		files[i].Partitions = partitionsOf(files[i].Name)
	}
	return withoutStrays(files, warn), nil
}

// declaresColumns reports whether a file is CSV or Parquet. Any other file that is named by itself holds records, which
// are replayed as they would come from Kafka, whatever folder they lie in.
func declaresColumns(f File) bool {
	if !f.IsRegular {
		return format.KindByEnding(f.Name).DeclaresColumns()
	}
	source, err := f.Open()
	if err != nil {
		return false // its reader reports why
	}
	defer source.Close()

	file, err := rowfile.Identify(f.Name, source)
	return err == nil && file.Kind.DeclaresColumns()
}

// appendFolder appends the files in and below a folder. entered has that folder and those around it, so that a link
// back to one of them is not followed.
func appendFolder(files []File, folder string, entered []os.FileInfo) ([]File, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.Name() == "_delta_log" {
			return nil, fmt.Errorf("%s is a Delta Lake table, whose files also hold rows that have been deleted or "+
				"replaced; export the table, or name its files", folder)
		}
		if isBookkeeping(entry.Name()) {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}

		isEntered := slices.ContainsFunc(entered, func(other os.FileInfo) bool { return os.SameFile(info, other) })
		if info.Mode().IsRegular() {
			files = append(files, named(path, info))
		} else if info.IsDir() && !isEntered {
			files, err = appendFolder(files, path, append(slices.Clip(entered), info))
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// isBookkeeping reports whether a name is hidden, or is like those that Spark and Hadoop leave beside their data. The
// folder of a partition may start with an underscore, as a column's name may.
func isBookkeeping(name string) bool {
	isMarker := strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	return isMarker || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".crc")
}

// withoutStrays leaves out what lies beside an export, such as a README. If no file has a known ending, they all stay,
// since the settings may say how to read them.
func withoutStrays(files []File, warn func(string)) []File {
	if !slices.ContainsFunc(files, hasKnownEnding) {
		return files
	}
	return slices.DeleteFunc(files, func(f File) bool {
		if hasKnownEnding(f) || mayHoldEvents(f) {
			return false
		}
		warn(f.Name + " is left out, since neither its ending nor its first bytes are those of a file of events")
		return true
	})
}

func hasKnownEnding(f File) bool { return format.KindByEnding(f.Name) != format.UnknownFile }

// mayHoldEvents reports whether a file starts as JSON, Avro or Parquet does. A file that cannot be opened may too, and
// its reader then reports why.
func mayHoldEvents(f File) bool {
	source, err := f.Open()
	if err != nil {
		return true
	}
	defer source.Close()

	file, err := rowfile.Identify(f.Name, source)
	return err == nil && file.SniffText() == nil && file.Kind != format.CSVFile
}
