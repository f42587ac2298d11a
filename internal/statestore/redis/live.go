package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// LiveBackend is what package live needs of Redis.
//
// A shard is some keys that one script can reach, and that Redis keeps or loses together: a hash slot of a cluster,
// or else the whole database. Each shard has two keys for the books. Its index is a hash that has a mark for each
// live key, and a mark starts with the number of the task that wrote the key. Its fences are a string that has a
// version for each task, in the order of their numbers. All versions have one length, and compare as text.
type LiveBackend interface {
	// Shards returns the number of shards.
	Shards() int
	// ShardOf returns the shard of a key.
	ShardOf(key string) int
	// ShardTag returns a hash tag that puts a key into a shard.
	ShardTag(shard int) string

	// WriteLive does each write atomically. It may be repeated.
	WriteLive(ctx context.Context, writes []LiveWrite) ([]LiveOutcome, error)
	// InspectLive answers each query atomically.
	InspectLive(ctx context.Context, queries []LiveQuery) ([]LivePage, error)
	// EraseLive deletes live keys, whichever task wrote them, and voids their shards' fences. An index that lists
	// no more keys is gone too.
	EraseLive(ctx context.Context, erasures []LiveErasure) error
	// EraseStrays deletes those of some keys that hold a live value and that their shard's index lacks. A shard that
	// had any loses its fences, since a write may have taken such a key for someone else's.
	EraseStrays(ctx context.Context, erasures []LiveErasure) error
	// Scan passes on the keys that have a start, and then match a pattern, a page at a time. A key may come twice.
	Scan(ctx context.Context, start, pattern string, take func(keys []string) error) error
	// Count is that of Backend, for keys of one shard.
	Count(ctx context.Context, keys []string) (int, error)

	// Register adds a member to a sorted set, or gives the member another score.
	Register(ctx context.Context, set string, registration Registration) error
	// Registered returns the members of a sorted set.
	Registered(ctx context.Context, set string) ([]Registration, error)
	// Unregister removes a member, unless its score has changed.
	Unregister(ctx context.Context, set string, registration Registration) error
}

// MaxLiveKeys is the most keys that one LiveWrite or LiveErasure may have. A script cannot pass on many more.
const MaxLiveKeys = 1000

// Books names the keys that hold a shard's fences and its index.
type Books struct{ Fences, Index string }

// LiveWrite sets and removes live keys of one shard, for one task.
//
// It is refused unless the task's fence is from Previous to Version, and otherwise makes Version that fence. It
// leaves alone a key that exists and is not in the index. It removes a key only if the mark is of the same task, or
// of a task that the group no longer has.
type LiveWrite struct {
	Books
	Task, Tasks       int
	Previous, Version string
	Mark              string

	// Adopts allows a write to a key that the index lacks, if the key holds a live value.
	Adopts bool
	// KeepsNewer spares another task's value if its window ends later.
	KeepsNewer bool

	Keys   []string // at least one
	Values []string // by key; an empty value removes the key
}

// LiveOutcome is what became of a LiveWrite.
type LiveOutcome struct {
	Refused bool
	Fence   string // the task's fence, if the write was refused
	Foreign string // one of the keys that were not set since the index lacks them, or empty
}

// LiveQuery reads a shard's fences and a page of its index.
type LiveQuery struct {
	Books
	Cursor string // empty for the first page
	Count  int    // about how many keys to list; 0 lists none

	// Claims raise fences first. If there are any, the fences of the tasks from Tasks on are dropped.
	Claims []LiveClaim
	Tasks  int
	// A Witness makes the index complete, if the shard's fences still have that claim. Its Version is empty if
	// there is none.
	Witness LiveClaim
}

// LiveClaim raises a task's fence to a version, unless the fence is higher.
type LiveClaim struct {
	Task    int
	Version string
}

// LivePage answers a LiveQuery.
type LivePage struct {
	Fences      string // from before the claims; a task that has no fence has zero bytes, or is beyond the end
	Cursor      string // for the next page, or empty after the last
	Keys, Marks []string
	// IsComplete means that the index is known to list every live key. It needs a query with a Count.
	IsComplete bool
}

// LiveErasure is some live keys of one shard.
type LiveErasure struct {
	Books
	Keys []string
}

// Registration is a member of a sorted set.
type Registration struct {
	Member string
	Score  int64
}

func (d *db) Shards() int {
	if d.address.mode == cluster {
		return hashSlots
	}
	return 1
}

func (d *db) ShardOf(key string) int {
	if d.address.mode == cluster {
		return hashSlot(key)
	}
	return 0
}

func (d *db) ShardTag(shard int) string {
	if d.address.mode == cluster {
		return slotTags()[shard]
	}
	return "all"
}

// scriptCall is the words of an EVALSHA.
type scriptCall []any

// newScriptCall begins a call on a shard's books and some live keys. The caller appends so many arguments.
func newScriptCall(script script, books Books, keys []string, arguments int) scriptCall {
	call := make(scriptCall, 0, 5+len(keys)+arguments)
	call = append(call, "evalsha", script.hash, 2+len(keys), books.Fences, books.Index)
	return call.with(keys)
}

// with appends pointers to some texts, since the texts themselves would each be copied to the heap.
func (c scriptCall) with(texts []string) scriptCall {
	for i := range texts {
		c = append(c, &texts[i])
	}
	return c
}

// run makes the calls in one round trip, or in two if some server has yet to learn the script.
func (d *db) run(ctx context.Context, script script, calls []scriptCall) ([]*redis.Cmd, error) {
	commands := make([]*redis.Cmd, len(calls))
	pipeline := d.client.Pipeline()
	for i, call := range calls {
		commands[i] = pipeline.Do(ctx, call...)
	}
	if _, err := pipeline.Exec(ctx); !redis.HasErrorPrefix(err, "NOSCRIPT") {
		return commands, d.failed(ctx, err)
	}

	for i, command := range commands {
		if command.Err() != nil {
			commands[i] = pipeline.Do(ctx, slices.Concat(scriptCall{"eval", script.source}, calls[i][2:])...)
		}
	}
	_, err := pipeline.Exec(ctx)
	return commands, d.failed(ctx, err)
}

func (d *db) WriteLive(ctx context.Context, writes []LiveWrite) ([]LiveOutcome, error) {
	calls := make([]scriptCall, len(writes))
	for i := range writes {
		w := &writes[i]
		call := newScriptCall(writeScript, w.Books, w.Keys, 7+len(w.Values))
		call = append(call, &w.Task, &w.Tasks, &w.Previous, &w.Version, &w.Mark, w.Adopts, w.KeepsNewer)
		calls[i] = call.with(w.Values)
	}
	commands, err := d.run(ctx, writeScript, calls)
	if err != nil {
		return nil, err
	}

	outcomes := make([]LiveOutcome, len(writes))
	for i, command := range commands {
		if command.Val() == int64(0) {
			continue
		}
		reply, err := command.StringSlice()
		switch {
		case err != nil || len(reply) != 2:
			return nil, unexpectedReply(err)
		case reply[0] == "refused":
			outcomes[i] = LiveOutcome{Refused: true, Fence: reply[1]}
		default:
			outcomes[i].Foreign = reply[1]
		}
	}
	return outcomes, nil
}

func unexpectedReply(err error) error {
	return errors.Join(errors.New("a script's reply has an unexpected form"), err)
}

// firstCursor begins and ends a scan.
const firstCursor = "0"

func (d *db) InspectLive(ctx context.Context, queries []LiveQuery) ([]LivePage, error) {
	calls := make([]scriptCall, len(queries))
	for i, q := range queries {
		call := newScriptCall(inspectScript, q.Books, nil, 5+2*len(q.Claims))
		call = append(call, cmp.Or(q.Cursor, firstCursor), q.Count, q.Tasks, q.Witness.Task, q.Witness.Version)
		for j := range q.Claims {
			call = append(call, &q.Claims[j].Task, &q.Claims[j].Version)
		}
		calls[i] = call
	}
	commands, err := d.run(ctx, inspectScript, calls)
	if err != nil {
		return nil, err
	}

	pages := make([]LivePage, len(queries))
	for i, command := range commands {
		reply, err := command.StringSlice()
		if err != nil || len(reply) < 3 || len(reply)%2 != 1 {
			return nil, unexpectedReply(err)
		}
		pages[i] = readPage(reply)
	}
	return pages, nil
}

// readPage takes the fences, the cursor, the index's empty field, and then its fields and their values in turn.
func readPage(reply []string) LivePage {
	page := LivePage{Fences: reply[0], IsComplete: reply[2] != ""}
	if reply[1] != firstCursor {
		page.Cursor = reply[1]
	}
	for field := range slices.Chunk(reply[3:], 2) {
		if field[0] != "" {
			page.Keys = append(page.Keys, field[0])
			page.Marks = append(page.Marks, field[1])
		}
	}
	return page
}

func (d *db) EraseLive(ctx context.Context, erasures []LiveErasure) error {
	return d.erase(ctx, eraseScript, erasures)
}

func (d *db) erase(ctx context.Context, script script, erasures []LiveErasure) error {
	calls := make([]scriptCall, len(erasures))
	for i, erasure := range erasures {
		calls[i] = newScriptCall(script, erasure.Books, erasure.Keys, 0)
	}
	_, err := d.run(ctx, script, calls)
	return err
}

func (d *db) Register(ctx context.Context, set string, registration Registration) error {
	member := redis.Z{Score: float64(registration.Score), Member: registration.Member}
	return d.failed(ctx, d.client.ZAdd(ctx, set, member).Err())
}

func (d *db) Registered(ctx context.Context, set string) (registrations []Registration, err error) {
	members, err := d.client.ZRangeWithScores(ctx, set, 0, -1).Result()
	for _, member := range members {
		registrations = append(registrations, Registration{Member: fmt.Sprint(member.Member), Score: int64(member.Score)})
	}
	return registrations, d.failed(ctx, err)
}

func (d *db) Unregister(ctx context.Context, set string, registration Registration) error {
	removal := d.client.Eval(ctx, unregisterScript.source, []string{set}, registration.Member, registration.Score)
	return d.failed(ctx, removal.Err())
}

// ProbeLive tries each command by itself, since a denial inside a script does not name the command.
func (d *db) ProbeLive(ctx context.Context, booksPrefix, livePrefix string) error {
	err := d.acrossHashSlots(ctx, booksPrefix, func(p redis.Pipeliner, start string) {
		fences := start + ":fences"
		index := start + ":index"
		p.Eval(ctx, eraseScript.source, []string{fences, index})
		p.EvalSha(ctx, eraseScript.hash, []string{fences, index})
		p.SetRange(ctx, fences, 0, "0")
		p.GetRange(ctx, fences, 0, 0)
		p.HSet(ctx, index, "", "")
		p.HExists(ctx, index, "")
		p.HMGet(ctx, index, "")
		p.HScan(ctx, index, 0, "", 1)
		p.HDel(ctx, index, "")
		p.Exists(ctx, index)
		p.Unlink(ctx, fences)
	})
	if err == nil {
		err = d.probeLiveKeys(ctx, booksPrefix+"{probe}:fences", livePrefix+"\xff\x00probe")
	}
	return d.classify(ctx, err)
}

// probeLiveKeys tries the commands that may answer with nothing, and a live key. It writes under a name that no key
// of a query has.
func (d *db) probeLiveKeys(ctx context.Context, missingKey, liveKey string) error {
	pipeline := d.client.Pipeline()
	pipeline.Get(ctx, missingKey)
	pipeline.ZScore(ctx, missingKey, "")
	pipeline.Scan(ctx, 0, "", 1)
	pipeline.MSet(ctx, liveKey, "")
	pipeline.Unlink(ctx, liveKey)
	if d.address.mode != cluster {
		// A proxy that spreads one database over several servers refuses this.
		pipeline.Eval(ctx, "return 0", []string{missingKey, liveKey})
	}

	commands, _ := pipeline.Exec(ctx) // each command has its own error
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}
