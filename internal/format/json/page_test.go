//go:build linux || darwin

package json_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// guardedPages returns three pages of memory, of which the second cannot be read.
func guardedPages(t *testing.T) (memory []byte, page int) {
	t.Helper()
	page = os.Getpagesize()
	const readWrite = syscall.PROT_READ | syscall.PROT_WRITE
	memory, err := syscall.Mmap(-1, 0, 3*page, readWrite, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	if err := syscall.Mprotect(memory[page:2*page], syscall.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return memory, page
}

// The matcher loads more bytes than it needs, and those loads must never fault.
func TestARecordAtTheEndOfReadableMemory(t *testing.T) {
	memory, page := guardedPages(t)
	d := sampleDecoder()
	for _, sample := range json.Samples {
		checkAgreement(t, d, []byte(sample)) // The matcher learns the sample's shape.
		for size := range len(sample) + 1 {
			for spare := range 72 {
				data := memory[page-spare-size : page-spare]
				copy(data, sample)
				checkAgreement(t, d, data)
			}
		}
	}
}

// The matcher takes the place of the next record as proof that it can load beyond a page's end.
func TestTheNextRecordDoesNotHideTheEndOfReadableMemory(t *testing.T) {
	const text = `{"a":"a string that is longer than thirty-two bytes"}`
	memory, page := guardedPages(t)
	put := func(at int) []byte { return memory[at:][:copy(memory[at:], text)] }
	selection := format.NewSelection()
	selection.Add(json.SamplePaths[0], 0)
	r := json.NewBatchReader(selection)

	for _, next := range [][]byte{put(0), put(2 * page), memory[page+1 : page+1], nil} {
		for spare := range 72 {
			r.Read([][]byte{put(page - spare - len(text)), next})
			if !r.Has(0, 0) || r.Has(1, 0) != (len(next) > 0) {
				t.Fatalf("with %d bytes to spare, the records give %v and %v", spare, r.Value(0, 0), r.Value(1, 0))
			}
		}
	}
}
