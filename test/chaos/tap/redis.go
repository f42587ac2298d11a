package tap

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
)

type redis struct {
	replica string
	seen    *Sightings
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
	size, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:]))) // for the kinds that have one
	switch kind := line[0]; {
	case kind == '_' || kind == '$' && size < 0:
		m.hasNull = true
	case kind == '$' || kind == '=' || kind == '!':
		text := make([]byte, size+len("\r\n"))
		_, err = io.ReadFull(from, text)
		m.frame = append(m.frame, text...)
		m.texts = append(m.texts, text[:size])
	case kind == '%':
		size *= 2
		fallthrough
	case kind == '*' || kind == '~':
		for ; size > 0 && err == nil; size-- {
			err = m.read(from)
		}
	}
	return err
}

func (p redis) request(from *bufio.Reader) ([]byte, request, error) {
	var m message
	r := request{replica: p.replica}
	if err := m.read(from); err != nil || len(m.texts) < 2 || bytes.Contains(m.texts[1], []byte("{probe}")) {
		return m.frame, r, err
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
