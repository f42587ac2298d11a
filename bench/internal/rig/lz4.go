package rig

import (
	"bytes"
	"sync"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// javaLZ4 writes frames as Kafka's Java producer does: in blocks of 64 KiB, with no checksum besides the batch's.
type javaLZ4 struct{}

var lz4Writers = sync.Pool{New: func() any { return lz4.NewWriter(nil) }}

// Compress implements kgo.Compressor.
func (javaLZ4) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w := lz4Writers.Get().(*lz4.Writer)
	defer lz4Writers.Put(w)
	w.Reset(dst)

	optionErr := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	_, writeErr := w.Write(src)
	closeErr := w.Close()
	if optionErr != nil || writeErr != nil || closeErr != nil {
		return nil, kgo.CodecError
	}
	return dst.Bytes(), kgo.CodecLz4
}
