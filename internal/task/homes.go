package task

import "github.com/sessionizer/sessionizer/internal/data/record"

// Homes returns the partitions whose tasks may hold state for a key, which is written as a result's Kafka key.
// A shuffle sends a key to one partition, but a producer may send it to any.
func (c *Config) Homes(key string) (homes []record.Partition) {
	if !c.Layout.onlyRoutes(0) {
		homes = append(homes, c.Layout.Inputs...)
	}
	for i, shuffle := range c.Layout.Shuffles {
		from, to := c.stagesOf(i + 1)
		for _, number := range c.Job.Homes(key, from, to, len(shuffle.Receivers)) {
			homes = append(homes, shuffle.Receivers[number])
		}
	}
	return homes
}
