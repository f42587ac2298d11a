package udf

import (
	"fmt"
	"sync"

	"github.com/tetratelabs/wazero"
)

// module is a compiled file, with the instances that are not in use.
type module struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	limits   Limits

	turns chan struct{} // an element for each seat in use
	mu    sync.Mutex
	idle  []*seat
}

// seat is what one caller needs.
type seat struct {
	instance *instance // nil until needed, and after a crash
	request  request
	decoder  decoder
}

// requestBytes is how much input a call takes, unless one row is more.
func (m *module) requestBytes() int { return int(min(m.limits.MemoryBytes/64, 1<<20)) }

// acquire waits for a seat. It prefers the last one used, so that no more instances start than run at once.
func (m *module) acquire() *seat {
	m.turns <- struct{}{}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.idle) == 0 {
		return new(seat)
	}
	s := m.idle[len(m.idle)-1]
	m.idle = m.idle[:len(m.idle)-1]
	return s
}

func (m *module) release(s *seat) {
	m.mu.Lock()
	m.idle = append(m.idle, s)
	m.mu.Unlock()
	<-m.turns
}

// ready returns the seat's instance, and starts one if there is none.
func (s *seat) ready(m *module) (in *instance, err error) {
	if s.instance == nil {
		s.instance, err = start(m)
		if err != nil {
			return nil, fmt.Errorf("while starting, it %w", err)
		}
	}
	return s.instance, nil
}

// discard ends the instance, unless it is as good as new.
func (s *seat) discard() {
	if s.instance != nil && s.instance.used {
		s.instance.close()
		s.instance = nil
	}
}
