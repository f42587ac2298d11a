package engine_test

import (
	"runtime/debug"
	"testing"
)

// The seeded tests restore thousands of tiny states, and at the default pace a third of their time collects those.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}
