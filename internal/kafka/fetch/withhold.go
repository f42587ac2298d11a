package fetch

import "slices"

// A caller may have something to do between the writing of a record and its use. It then has the Fetcher withhold the
// records, and releases them in turns. A release covers all that the brokers are known to have, fetched or not, so a
// backlog of any size needs only one.

// Withhold keeps the offsets of some topics from Take until they are released. It must precede Start. It returns a
// channel that delivers once something waits for a release, and may deliver in vain.
func (f *Fetcher) Withhold(topics []string) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.withheldTopics = topics
	return f.withheld
}

// PrepareRelease returns a function that releases the offsets which are known to have been written by now.
func (f *Fetcher) PrepareRelease() (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	written := map[*partition]int64{}
	for _, p := range f.partitions {
		if end := max(p.written, p.next.offset); end > p.released {
			written[p] = end
		}
	}

	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for p, end := range written {
			p.released = max(p.released, end)
		}
		if len(written) > 0 {
			f.arrived.raise()
		}
	}
}

// takeReleased removes what the partition holds before its first offset that is withheld, and appends that to taken.
func (p *partition) takeReleased(taken []Fetched) []Fetched {
	count := 0
	for _, held := range p.held {
		if held.end.offset > p.released {
			break
		}
		p.taken = held.end
		p.heldBytes -= held.Records.Bytes()
		p.heldFootprint -= held.Records.Footprint()
		count++
	}
	taken = append(taken, p.held[:count]...)
	p.held = slices.Delete(p.held, 0, count)
	return taken
}
