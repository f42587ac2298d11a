package web

import "hash/maphash"

// agentSlots is how many headers an AgentCache remembers. They take 256 KiB.
const agentSlots = 4096

// AgentCache parses User-Agent headers, and remembers recent ones. It keeps only a seeded 64-bit hash of each, so its
// size is fixed. The zero AgentCache is ready to use. It belongs to one goroutine.
type AgentCache struct {
	seed  maphash.Seed
	slots *[agentSlots]agentSlot
}

type agentSlot struct {
	hash  uint64
	agent Agent
}

// Parse returns what a header says, and false if the header is missing.
func (c *AgentCache) Parse(header string) (Agent, bool) {
	header = trimAgent(header)
	if header == "" {
		return Agent{}, false
	}
	if c.slots == nil {
		c.seed = maphash.MakeSeed()
		c.slots = new([agentSlots]agentSlot)
	}

	hash := maphash.String(c.seed, header)
	slot := &c.slots[hash%agentSlots]
	if slot.hash != hash {
		slot.hash = hash
		slot.agent = parseAgent(header)
	}
	return slot.agent, true
}
