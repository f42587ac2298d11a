package record

// Topic describes a topic that exists.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions int32
}
