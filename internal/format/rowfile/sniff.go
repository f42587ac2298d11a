package rowfile

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/csv"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
)

// SniffHeader looks no further than this.
const (
	maxHeaderLines = 200
	maxHeaderBytes = 64 << 10
)

// SniffHeader takes a file that has no kind for CSV, if a header that names one of some fields comes before any line
// of JSON. So JSON may start with a damaged line. SniffHeader waits for no line after the one that tells.
func (f *File) SniffHeader(fields []format.Field) {
	if f.Kind != format.UnknownFile {
		return
	}
	var paths []format.Path
	for _, field := range fields {
		paths = append(paths, field.Path)
		if field.Qualified {
			paths = append(paths, field.Path[1:])
		}
	}

	head := &rewinder{source: f.Stream}
	text, err := recordfile.OpenText(head) // the file's reader meets any error again
	if err == nil && startsWithHeader(text, paths) {
		f.Kind = format.CSVFile
	}
	head.isRewound = true
	f.Stream = bufio.NewReader(head)
}

func startsWithHeader(text io.Reader, paths []format.Path) bool {
	lines := bufio.NewReader(io.LimitReader(text, maxHeaderBytes))
	for range maxHeaderLines {
		line, err := lines.ReadString('\n')
		line = strings.TrimSpace(line)
		if strings.IndexAny(line, "{[") == 0 || strings.HasSuffix(line, "}") {
			return false
		}
		if csv.IsHeader(line, paths) {
			return true
		}
		if err != nil {
			break
		}
	}
	return false
}

// rewinder keeps what is read through it, with any error, and gives that again once it is rewound.
type rewinder struct {
	source    io.Reader
	kept      bytes.Buffer
	err       error
	isRewound bool
}

func (r *rewinder) Read(p []byte) (n int, _ error) {
	if r.isRewound && r.kept.Len() > 0 {
		return r.kept.Read(p)
	}
	if r.err == nil {
		n, r.err = r.source.Read(p)
	}
	if !r.isRewound {
		r.kept.Write(p[:n])
	}
	return n, r.err
}
