package timesort

import (
	"encoding/binary"
	"io"
	"slices"
)

// run is a span of a file that holds at least one row, in order of time. Each row is two uvarints, which are its
// distance in time from the row before and its length, and then its bytes.
type run struct {
	start, end          int64 // offsets in the file; end is exclusive
	firstTime, lastTime int64
}

// overlap returns the most runs that hold any one time.
func overlap(runs []run) int {
	var firstTimes, lastTimes []int64
	for _, r := range runs {
		firstTimes = append(firstTimes, r.firstTime)
		lastTimes = append(lastTimes, r.lastTime)
	}
	slices.Sort(firstTimes)
	slices.Sort(lastTimes)

	most := 0
	ended := 0
	for i, t := range firstTimes {
		for lastTimes[ended] < t {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}

// writeBytes is the usual size of a write.
const writeBytes = 256 << 10

// runWriter writes one run after another.
type runWriter struct {
	out  io.Writer
	runs []run // those that have ended
	err  error // of the first write that failed

	current run
	hasRows bool // whether current has begun
	pending []byte
	written int64
}

// write adds a row to the current run. An error shows at the end of the run.
func (w *runWriter) write(t int64, row []byte) {
	if !w.hasRows {
		w.hasRows = true
		w.current = run{start: w.written, firstTime: t, lastTime: t}
	}
	w.pending = binary.AppendUvarint(w.pending, uint64(t-w.current.lastTime))
	w.pending = binary.AppendUvarint(w.pending, uint64(len(row)))
	w.pending = append(w.pending, row...)
	w.current.lastTime = t
	if len(w.pending) >= writeBytes {
		w.flush()
	}
}

func (w *runWriter) flush() {
	if w.err == nil {
		_, w.err = w.out.Write(w.pending)
	}
	w.written += int64(len(w.pending))
	w.pending = w.pending[:0]
}

// endRun ends the current run, which must have a row.
func (w *runWriter) endRun() error {
	w.flush()
	w.current.end = w.written
	w.runs = append(w.runs, w.current)
	w.hasRows = false
	return w.err
}

// maxHeaderBytes is the longest that a row's time and length can be.
const maxHeaderBytes = 2 * binary.MaxVarintLen64

// runReader reads one run. It holds the time of the run's next row, but need not hold the row, so its memory does
// not depend on the rows' sizes.
type runReader struct {
	file      io.ReaderAt
	next, end int64 // the part of the run that is not yet in storage
	storage   []byte
	at, held  int // storage[at:held] is unread

	time   int64 // of the next row
	length int   // of the next row
}

// readHeader moves on to the next row, and reports false at the end of the run.
func (r *runReader) readHeader() (bool, error) {
	if r.held-r.at < maxHeaderBytes {
		if err := r.fill(); err != nil {
			return false, err
		}
		if r.at == r.held {
			return false, nil
		}
	}

	distance, size := binary.Uvarint(r.storage[r.at:r.held])
	r.at += size
	length, size := binary.Uvarint(r.storage[r.at:r.held])
	r.at += size
	r.time += int64(distance)
	r.length = int(length)
	return true, nil
}

// appendRow consumes the bytes of the next row, and appends them to dst.
func (r *runReader) appendRow(dst []byte) ([]byte, error) {
	taken := min(r.length, r.held-r.at)
	dst = append(dst, r.storage[r.at:r.at+taken]...)
	r.at += taken
	if taken == r.length {
		return dst, nil
	}

	start := len(dst)
	dst = append(dst, make([]byte, r.length-taken)...)
	return dst, r.read(dst[start:])
}

// fill reads as much of the run as fits behind the unread bytes.
func (r *runReader) fill() error {
	kept := copy(r.storage, r.storage[r.at:r.held])
	r.at = 0
	r.held = kept + int(min(int64(len(r.storage)-kept), r.end-r.next))
	return r.read(r.storage[kept:r.held])
}

// read fills dst with the next bytes from the file.
func (r *runReader) read(dst []byte) error {
	if len(dst) == 0 {
		return nil
	}
	_, err := r.file.ReadAt(dst, r.next)
	r.next += int64(len(dst))
	return err
}
