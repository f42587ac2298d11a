//go:build linux || darwin

package json_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format/json"
)

// The fast path loads more bytes than it needs, and those loads must never fault.
func TestARecordAtTheEndOfReadableMemory(t *testing.T) {
	page := os.Getpagesize()
	const readWrite = syscall.PROT_READ | syscall.PROT_WRITE
	memory, err := syscall.Mmap(-1, 0, 2*page, readWrite, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	if err := syscall.Mprotect(memory[page:], syscall.PROT_NONE); err != nil {
		t.Fatal(err)
	}

	d := sampleDecoder()
	for _, sample := range json.Samples {
		for size := range len(sample) + 1 {
			for spare := range 72 {
				checkAgreement(t, d, []byte(sample))
				data := memory[page-spare-size : page-spare]
				copy(data, sample)
				checkAgreement(t, d, data)
			}
		}
	}
}
