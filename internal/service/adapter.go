package service

import (
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
)

// heldReader makes a fetcher of a consume.Reader, by holding one portion until it has been taken.
type heldReader struct {
	reader  pollingReader
	arrived chan struct{}
	stop    chan struct{} // closed to end the wait for a portion; nil if there is no such wait
	waiting sync.WaitGroup
	held    []consume.Fetched
}

type pollingReader interface {
	Apply([]task.Fetch)
	Poll() <-chan []consume.Fetched
	Received()
}

// asFetcher returns a fetcher of a reader, and a function to call before the reader is closed.
func asFetcher(reader any) (_ fetcher, settle func()) {
	if direct, isFetcher := reader.(fetcher); isFetcher {
		return direct, func() {}
	}
	h := &heldReader{reader: reader.(pollingReader), arrived: make(chan struct{}, 1)}
	return h, h.settle
}

// settle ends the wait for a portion.
func (h *heldReader) settle() {
	if h.stop != nil {
		close(h.stop)
		h.waiting.Wait()
		h.stop = nil
	}
}

func (h *heldReader) Apply(fetches []task.Fetch) {
	if len(fetches) == 0 {
		return
	}
	h.settle()
	h.reader.Apply(fetches)
	for _, fetch := range fetches {
		if fetch.Action == task.StopFetching {
			h.held = slices.DeleteFunc(h.held, func(f consume.Fetched) bool { return f.Partition == fetch.Partition })
		}
	}
}

func (h *heldReader) Arrived() <-chan struct{} {
	h.settle()
	stop := make(chan struct{})
	h.stop = stop
	polled := h.reader.Poll()
	h.waiting.Go(func() {
		select {
		case <-stop:
		case portion := <-polled:
			h.reader.Received()
			h.held = append(h.held, portion...)
			select {
			case h.arrived <- struct{}{}:
			default:
			}
		}
	})
	return h.arrived
}

func (h *heldReader) Take(wanted func(record.Partition) bool) (taken []consume.Fetched) {
	h.settle()
	h.held = slices.DeleteFunc(h.held, func(f consume.Fetched) bool {
		if f.Err == nil && !wanted(f.Partition) {
			return false
		}
		taken = append(taken, f)
		return true
	})
	return taken
}

func (*heldReader) NextCommit(time.Time) {}
