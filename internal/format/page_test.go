//go:build linux || darwin

package format

import (
	"os"
	"syscall"
	"testing"
)

// The fast path loads more than it needs, which must never fault.
func TestARecordAtTheEndOfReadableMemory(t *testing.T) {
	page := os.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, 2*page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err == nil {
		err = syscall.Mprotect(memory[page:], syscall.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	d := testDecoder()
	for _, sample := range samples {
		for size := range len(sample) + 1 {
			for spare := range 72 {
				agree(t, d, []byte(sample))
				record := memory[page-spare-size : page-spare]
				copy(record, sample)
				agree(t, d, record)
			}
		}
	}
}
