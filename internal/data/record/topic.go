package record

import (
	"cmp"
	"regexp"
	"strconv"
)

// Topic describes a topic that exists.
type Topic struct {
	Name       string
	ID         [16]byte // changes if the topic is deleted and created again; zero if the broker does not give it
	Partitions int32
}

// MaxTopicNameBytes is the length of the longest name that Kafka allows for a topic.
const MaxTopicNameBytes = 249

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// FitsTopicName reports whether a name has from 1 to maxBytes of the characters that Kafka allows in a topic's.
func FitsTopicName(name string, maxBytes int) bool {
	return len(name) <= maxBytes && topicName.MatchString(name)
}

// Recreated reports whether two ids of one topic's name show that the topic has been deleted and created again.
// An id of zero is unknown, and shows nothing: a cluster gives its topics ids when it is upgraded to Kafka 2.8.
func Recreated(oldID, newID [16]byte) bool {
	var unknown [16]byte
	return oldID != unknown && newID != unknown && oldID != newID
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
