package tap

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
)

// redis is the protocol of Redis, on the connections of one replica.
type redis struct {
	replica string
	seen    *Counters
}

// message is one value of RESP 2 or 3.
type message struct {
	frame   []byte
	texts   [][]byte // its bulk strings
	hasNull bool
}

func (m *message) read(from *bufio.Reader) error {
	line, err := from.ReadBytes('\n')
	if err != nil {
		return err
	}
	m.frame = append(m.frame, line...)

	size, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:]))) // Only some types of value have a size.
	switch line[0] {
	case '_': // a null
		m.hasNull = true
	case '$', '=', '!': // a bulk string, a verbatim string or a bulk error
		return m.readText(from, size)
	case '*', '~': // an array or a set
		return m.readElements(from, size)
	case '%': // a map
		return m.readElements(from, 2*size)
	}
	return nil
}

func (m *message) readText(from *bufio.Reader, size int) error {
	if size < 0 { // a null in RESP 2
		m.hasNull = true
		return nil
	}
	text := make([]byte, size+len("\r\n"))
	_, err := io.ReadFull(from, text)
	m.frame = append(m.frame, text...)
	m.texts = append(m.texts, text[:size])
	return err
}

func (m *message) readElements(from *bufio.Reader, n int) error {
	for range n {
		if err := m.read(from); err != nil {
			return err
		}
	}
	return nil
}

func (p redis) request(from *bufio.Reader) ([]byte, request, error) {
	var m message
	r := request{replica: p.replica}
	if err := m.read(from); err != nil {
		return m.frame, r, err
	}
	// A command with no key, or with the key that the service probes Redis with, is no part of a barrier.
	if len(m.texts) < 2 || bytes.Contains(m.texts[1], []byte("{probe}")) {
		return m.frame, r, nil
	}

	switch strings.ToUpper(string(m.texts[0])) {
	case "ZADD", "SET":
		r.mark = writeChunk
	case "ZRANGE":
		r.mark = listChunks
	case "ZREM":
		r.mark = forgetChunks
	case "MGET":
		r.load = true
	}
	return m.frame, r, nil
}

func (p redis) reply(from *bufio.Reader, asked func() request) ([]byte, mark, error) {
	var m message
	if err := m.read(from); err != nil {
		return nil, unmarked, err
	}
	switch r := asked(); {
	case r.load && m.hasNull:
		p.seen.Missing.Add(1)
	case r.mark == writeChunk && bytes.HasPrefix(m.frame, []byte("-OOM")):
		p.seen.OutOfMemory.Add(1)
	}
	return m.frame, unmarked, nil
}
