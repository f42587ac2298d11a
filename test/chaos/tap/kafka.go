package tap

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type kafka struct{}

const sizeBytes = 4

func kafkaFrame(from *bufio.Reader) ([]byte, error) {
	size, err := from.Peek(sizeBytes)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, sizeBytes+int(binary.BigEndian.Uint32(size)))
	_, err = io.ReadFull(from, frame)
	return frame, err
}

func (kafka) request(from *bufio.Reader) ([]byte, request, error) {
	frame, err := kafkaFrame(from)
	if err != nil {
		return nil, request{}, err
	}
	header := kbin.Reader{Src: frame[sizeBytes:]}
	key := kmsg.Key(header.Int16())
	r := request{version: header.Int16()}
	if key != kmsg.Produce && key != kmsg.AddOffsetsToTxn && key != kmsg.TxnOffsetCommit && key != kmsg.EndTxn && key != kmsg.Heartbeat {
		return frame, r, nil
	}
	header.Int32()          // the correlation id
	header.NullableString() // the client's id
	body := key.Request()
	body.SetVersion(r.version)
	if body.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	err = body.ReadFrom(header.Src)
	switch body := body.(type) {
	case *kmsg.ProduceRequest:
		if body.TransactionID != nil {
			r.replica = *body.TransactionID
			r.mark = produce
		}
	case *kmsg.AddOffsetsToTxnRequest:
		r.replica = body.TransactionalID
		r.mark = sendOffsets
	case *kmsg.TxnOffsetCommitRequest:
		r.replica = body.TransactionalID
		r.mark = sendOffsets
	case *kmsg.HeartbeatRequest:
		if body.InstanceID != nil {
			r.heartbeatOf = body.Group + "-" + *body.InstanceID
		}
	case *kmsg.EndTxnRequest:
		if body.Commit {
			r.replica = body.TransactionalID
			r.mark = askCommit
		}
	}
	return frame, r, err
}

func (kafka) reply(from *bufio.Reader, asked func() request) ([]byte, mark, error) {
	frame, err := kafkaFrame(from)
	if err != nil {
		return nil, unmarked, err
	}
	r := asked()
	if r.mark != askCommit {
		return frame, unmarked, nil
	}
	header := kbin.Reader{Src: frame[sizeBytes:]}
	body := kmsg.EndTxnResponse{Version: r.version}
	header.Int32()
	if body.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := body.ReadFrom(header.Src); err != nil || body.ErrorCode != 0 {
		return frame, unmarked, err
	}
	return frame, commitReply, nil
}
