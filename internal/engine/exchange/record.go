package exchange

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A record's value is a version, a checksum of the rest, the times of some sources and then any rows. Those are the
// names of the columns, followed by blocks. docs/internals.md gives the layout.
const (
	oldestRecordVersion = 1
	ipcVersion          = 2 // the last that has an Arrow IPC stream for its rows
	recordVersion       = 3

	recordHeadBytes = 5 // the version and the checksum

	// maxRecordRows is the most rows that a checkpoint can count in a record. A Packer stays far below it.
	maxRecordRows = math.MaxInt32
)

// Every batch starts with these columns. The columns of the Shape follow.
const (
	timeColumn   = iota // the row's time, with its place as the text
	originColumn        // the row's position, with its original as the text
	fixedColumns
)

const (
	timeName   = "time"
	originName = "origin"
)

func (s Shape) allColumns() []string { return slices.Concat([]string{timeName, originName}, s.Columns) }

// width returns the number of allColumns.
func (s Shape) width() int { return fixedColumns + len(s.Columns) }

// recordOverhead bounds the bytes that a record of any version takes besides its rows and times.
func (s Shape) recordOverhead() int {
	const (
		perRecord = 1024
		perColumn = 768
	)
	size := perRecord + s.width()*perColumn + len(timeName) + len(originName)
	for _, name := range s.Columns {
		size += len(name)
	}
	return size
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type sourceTime struct {
	source int
	Time
}

const maxSourceTimeBytes = 3 * binary.MaxVarintLen64

// encode returns a record's value. The names are as appendNames writes them.
func encode(times []sourceTime, names []byte, blocks [][]byte) []byte {
	head := appendHead(nil, recordVersion, times)
	if len(blocks) == 0 {
		return withChecksum(head)
	}
	return withChecksum(bytes.Join(slices.Concat([][]byte{head, names}, blocks), nil))
}

// appendHead appends the version, room for the checksum, and the times.
func appendHead(dst []byte, version byte, times []sourceTime) []byte {
	dst = append(dst, version, 0, 0, 0, 0)
	dst = binary.AppendUvarint(dst, uint64(len(times)))
	for _, t := range times {
		dst = binary.AppendUvarint(dst, uint64(t.source))
		dst = t.append(dst)
	}
	return dst
}

func readTimes(r *wire.Reader, sources int) ([]sourceTime, error) {
	var times []sourceTime
	for range r.Count() {
		source := r.Uvarint()
		if source >= uint64(sources) {
			return nil, fmt.Errorf("it is from input partition number %d, and there are %d", source+1, sources)
		}
		times = append(times, sourceTime{source: int(source), Time: readTime(r)})
		if r.Err() != nil {
			break
		}
	}
	return times, r.Err()
}

func appendNames(dst []byte, names []string) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(names)))
	for _, name := range names {
		dst = wire.AppendString(dst, name)
	}
	return dst
}

// readNames reads what appendNames wrote. The names borrow from the Reader.
func readNames(r *wire.Reader) (names []string) {
	for range r.Count() {
		name := r.Bytes()
		if len(name) == 0 {
			r.Fail()
			break
		}
		names = append(names, value.Borrow(name))
	}
	return names
}

// withChecksum fills in the checksum of a record's value, and returns the value.
func withChecksum(encoded []byte) []byte {
	binary.LittleEndian.PutUint32(encoded[1:], crc32.Checksum(encoded[recordHeadBytes:], castagnoli))
	return encoded
}

var (
	errChecksum  = errors.New("its checksum does not match; something else wrote it, or it is corrupt")
	errMalformed = errors.New("its rows are malformed; something else wrote it, or it is corrupt")
)

func checkHead(encoded []byte) error {
	if len(encoded) == 0 {
		return errChecksum
	}
	if version := encoded[0]; version < oldestRecordVersion || version > recordVersion {
		return fmt.Errorf("it has format version %d, which this release does not know; "+
			"something else wrote it, or a later release", version)
	}
	return checkSum(encoded)
}

func checkSum(encoded []byte) error {
	if len(encoded) < recordHeadBytes {
		return errChecksum
	}
	if binary.LittleEndian.Uint32(encoded[1:]) != crc32.Checksum(encoded[recordHeadBytes:], castagnoli) {
		return errChecksum
	}
	return nil
}
