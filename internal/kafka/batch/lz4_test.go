package batch

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestUsualLZ4FramesAreInflatedDirectlyAndOthersByTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 120 {
		data := make([]byte, 1+random.IntN([]int{40, 40, 150_000}[round%3]))
		variety := []int{2, 256}[random.IntN(2)] // with 256 the blocks do not shrink
		for i := range data {
			data[i] = byte(random.IntN(variety))
		}
		options := []lz4.Option{lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(random.IntN(2) == 0)}
		unusual := []lz4.Option{lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(data)))}[random.IntN(2)]

		usual := lz4With(options...)(data)
		if got, err := inflateLZ4(make([]byte, len(data)), usual); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("round %d: %d bytes came back as %d: %v", round, len(data), len(got), err)
		}
		if _, err := inflateLZ4(make([]byte, len(data)-1), usual); !errors.Is(err, errNoRoom) {
			t.Fatalf("round %d: a byte short of room, the error is %v", round, err)
		}
		_, got, err := new(inflater).inflate(nil, kgo.CodecLz4, lz4With(append(options, unusual)...)(data), len(data))
		if err != nil || !bytes.Equal(got, data) {
			t.Fatalf("round %d: in an unusual frame, %d bytes came back as %d: %v", round, len(data), len(got), err)
		}
	}
}

func FuzzLZ4(f *testing.F) {
	for _, hasChecksum := range []bool{false, true} {
		compress := lz4With(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(hasChecksum))
		f.Add(compress(bytes.Repeat([]byte("a click, "), 9)))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		got, err := inflateLZ4(make([]byte, 1<<10), frame)
		if err != nil {
			return
		}
		if want, err := io.ReadAll(lz4.NewReader(bytes.NewReader(frame))); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the frame gave %q, and the library gives %q and %v", got, want, err)
		}
	})
}
