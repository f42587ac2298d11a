package record

import (
	"cmp"
	"strconv"
)

// Topic describes a topic that exists.
type Topic struct {
	Name       string
	ID         [16]byte // changes if the topic is deleted and created again
	Partitions int32
}

// AllPartitions returns the topic's partitions, in order.
func (t Topic) AllPartitions() []Partition {
	partitions := make([]Partition, t.Partitions)
	for number := range t.Partitions {
		partitions[number] = Partition{Topic: t.Name, Number: number}
	}
	return partitions
}

// TopicNames returns the name of each topic.
func TopicNames(topics []Topic) (names []string) {
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	return names
}

// Partition says where records come from. Its Topic is empty for files.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic, and then by number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}
