package rescale

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
)

// progressInterval is the least time between two lines about one step.
const progressInterval = time.Second

// progress tells the user how far the rescale has got. It is safe for concurrent use.
type progress struct {
	mutex    sync.Mutex
	out      io.Writer
	lastLine time.Time

	done, total int64 // of the present step
}

// say writes a line. A line that cannot be written is no reason to stop.
func (p *progress) say(format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.writeLine(format, args...)
}

func (p *progress) writeLine(format string, args ...any) {
	fmt.Fprintf(p.out, format+"\n", args...)
	p.lastLine = time.Now()
}

// begin announces a step that has so much to do, in any unit.
func (p *progress) begin(total int64, format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done = 0
	p.total = total
	p.writeLine(format, args...)
}

// advance notes that more of the step is done.
func (p *progress) advance(by int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done += by
	if p.done < p.total && time.Since(p.lastLine) >= progressInterval {
		p.writeLine("  %d%%", 100*p.done/p.total)
	}
}

// count spells a number of things.
func count(n int, noun string) string { return english.Plural(n, noun, "") }
