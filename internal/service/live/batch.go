package live

import (
	"context"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Batch is the live values of one barrier. A nil Batch has none.
type Batch struct {
	keeper    *Keeper
	terms     []*term
	updates   []update // by term
	completed []*term  // whose rewrites this batch completes

	// These bound the bytes of the changed keys, in all and for each task, and those of each task's rewrite. The changed
	// keys count towards the barrier's size, so they fit unless their values have grown all at once.
	bytesLeft, leastShare, rewriteShare int

	text []byte // the newest of the blocks that hold the keys and values; what it holds never changes
}

// textBlockBytes is the size of a block, unless one key and value need more.
const textBlockBytes = 32 << 10

// NewBatch returns the Batch of a barrier that is about to be frozen.
func (k *Keeper) NewBatch() *Batch {
	var writing, rewriting int
	for _, f := range k.feeds {
		if !f.isWriting() {
			continue
		}
		writing++
		if !f.keys.IsRewritten() {
			rewriting++
		}
	}
	if writing == 0 {
		return nil
	}

	limit := k.options.MaxBarrierBytes
	return &Batch{
		keeper:       k,
		bytesLeft:    limit,
		leastShare:   1 + limit/writing,
		rewriteShare: 1 + limit/4/max(1, rewriting),
	}
}

// Freeze renders the keys that are due in a task. Call it right after the task's checkpoint, which has also just
// brought their windows into the processor's cache.
func (b *Batch) Freeze(t *task.Task) {
	if b == nil {
		return
	}
	f := b.keeper.feedOf[t]
	if f == nil || !f.isWriting() {
		return
	}

	keys := f.keys.Changes()
	b.terms = append(b.terms, f.term)
	b.updates = append(b.updates, update{term: f.term, keys: make([]string, 0, keys), values: make([]string, 0, keys)})
	b.bytesLeft -= b.keeper.renderer.RenderChanged(f.keys, max(b.bytesLeft, b.leastShare), b.add)
	b.keeper.renderer.RenderSwept(f.keys, b.rewriteShare, b.add)

	f.isBehind = f.keys.Changes() > 0 || !f.keys.IsRewritten()
	if f.keys.IsRewritten() {
		b.completed = append(b.completed, f.term)
	}
}

// add is the engine.LiveSink of the last update.
func (b *Batch) add(key, object []byte) {
	prefix := b.keeper.options.Prefix
	keyBytes := len(prefix) + len(key)
	if bytes := keyBytes + len(object); bytes > cap(b.text)-len(b.text) {
		b.text = make([]byte, 0, max(bytes, textBlockBytes))
	}
	start := len(b.text)
	b.text = append(b.text, prefix...)
	b.text = append(b.text, key...)
	b.text = append(b.text, object...)
	both := value.Borrow(b.text[start:])

	u := &b.updates[len(b.updates)-1]
	u.keys = append(u.keys, both[:keyBytes])
	u.values = append(u.values, both[keyBytes:])
}

// Write gives Redis the values, once their barrier has committed. A failure harms no result, and new terms mend it.
func (b *Batch) Write(ctx context.Context) {
	if b == nil || len(b.terms) == 0 {
		return
	}
	for _, t := range b.terms {
		t.committed.Store(true)
	}

	w := b.keeper.writer
	if !w.change(ctx, b.terms, func() error { return w.write(ctx, b.updates) }) {
		return
	}
	for _, t := range b.completed {
		t.rewritten.Store(true)
	}
}
