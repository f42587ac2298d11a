package preview

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// recordBytes is as in a shuffle topic that the service creates.
const recordBytes = 4 * record.MaxBytes

// shuffle takes the rows and times of all partitions to one receiver.
type shuffle struct {
	sources  []record.Partition
	senders  []*partition
	packer   *exchange.Packer
	records  []record.Record // packed, and yet to be received
	receiver *engine.State
}

// newShuffle returns the shuffle before a stage.
func newShuffle(job *engine.Job, stage int, partitions []*partition) *shuffle {
	shape := job.Shape(stage, len(partitions), 1, recordBytes)
	s := &shuffle{
		senders: partitions, packer: exchange.NewPacker(shape),
		receiver: engine.NewPartState(job, engine.Part{From: stage, To: len(job.Plan.Stages), In: &shape}, 0),
	}
	for _, p := range partitions {
		s.sources = append(s.sources, p.Partition)
	}
	return s
}

// pack takes what the partitions have sent.
func (s *shuffle) pack() {
	parcels := make([]exchange.Parcel, len(s.senders))
	for i, p := range s.senders {
		parcels[i] = p.sender.Take()
	}
	for _, rec := range s.packer.Pack(parcels) {
		s.records = append(s.records, record.Record{Value: rec.Value})
	}
}

func (s *shuffle) hasWork() bool { return len(s.records) > 0 || s.receiver.Backlog() }

// step does one batch of the receiver's work.
func (s *shuffle) step(worker *engine.Worker, sink engine.Sink) (engine.Counts, error) {
	progress, err := worker.Receive(s.receiver, s.sources, s.records, time.Now(), sink)
	clear(s.records[:progress.Records])
	s.records = s.records[progress.Records:]
	return progress.Counts, err
}
