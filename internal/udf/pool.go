package udf

import (
	"sync"

	"github.com/tetratelabs/wazero"
)

// module is a compiled file, with a pool of its instances.
type module struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	limits   Limits

	semaphore chan struct{} // holds an element for each lease in use
	mu        sync.Mutex    // guards idle
	idle      []*lease
}

// lease is an instance and its buffers, which one caller at a time may use.
type lease struct {
	instance *instance // nil until it is needed, and after a crash
	request  request
	decoder  decoder
}

// maxRequestBytes is how much input one request may have, unless a single row has more.
func (m *module) maxRequestBytes() int { return int(min(m.limits.MemoryBytes/64, 1<<20)) }

// acquire waits for a lease. It prefers the lease that was released last, so that no more instances start than run
// at once.
func (m *module) acquire() *lease {
	m.semaphore <- struct{}{}
	m.mu.Lock()
	defer m.mu.Unlock()

	if len(m.idle) == 0 {
		return new(lease)
	}
	l := m.idle[len(m.idle)-1]
	m.idle = m.idle[:len(m.idle)-1]
	return l
}

func (m *module) release(l *lease) {
	m.mu.Lock()
	m.idle = append(m.idle, l)
	m.mu.Unlock()
	<-m.semaphore
}

// ensureInstance returns the lease's instance, and starts one if there is none.
func (l *lease) ensureInstance(m *module) (*instance, error) {
	if l.instance != nil {
		return l.instance, nil
	}
	in, err := m.startInstance()
	if err != nil {
		return nil, err
	}
	l.instance = in
	return in, nil
}

// closeIfUsed closes the lease's instance, unless that instance has never been given a row.
func (l *lease) closeIfUsed() {
	if l.instance != nil && l.instance.used {
		l.instance.close()
		l.instance = nil
	}
}
