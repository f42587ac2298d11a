package live

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// books names the keys in which a group keeps track of the live keys under one prefix.
type books struct {
	backend redis.LiveBackend
	prefix  string
	start   string // of every name, up to its hash tag
}

func newBooks(backend redis.LiveBackend, group, prefix string) books {
	return books{backend: backend, prefix: prefix, start: fmt.Sprintf("%s:%x:{", registryKey(group), digestOf(prefix))}
}

// prefixDigest is the start of a prefix's SHA-256.
type prefixDigest [8]byte

func digestOf(prefix string) prefixDigest {
	sum := sha256.Sum256([]byte(prefix))
	return prefixDigest(sum[:])
}

// anyBooks is a pattern for a scan, which the books of every group and prefix match.
const anyBooks = "*:#live:*"

var booksName = regexp.MustCompile(`:#live:([0-9a-f]{16}):\{\w+\}:(?:fences|index)$`)

// digestOfOther returns the digest in a key's name, if the key is of other books than these.
func (b books) digestOfOther(key string) (digest prefixDigest, isOther bool) {
	match := booksName.FindStringSubmatch(key)
	if match == nil || strings.HasPrefix(key, b.start) {
		return digest, false
	}
	_, err := hex.Decode(digest[:], []byte(match[1]))
	return digest, err == nil
}

func (b books) of(shard int) redis.Books {
	tag := b.backend.ShardTag(shard)
	return redis.Books{Fences: b.start + tag + "}:fences", Index: b.start + tag + "}:index"}
}

// registryKey names the sorted set of the prefixes under which a group may have live keys.
func registryKey(group string) string { return group + ":#live" }

// registrationVersion is the first byte of a member of the registry. It also versions the books of that prefix.
const registrationVersion = "1"

// registration says that a Kafka cluster's group has written under a prefix.
type registration struct {
	owner  statestore.Owner
	prefix string
}

func (r registration) member() string {
	return fmt.Sprintf("%s %q %q %q", registrationVersion, r.prefix, r.owner.Cluster, r.owner.Fingerprint)
}

func parseRegistration(member string) (r registration, err error) {
	_, err = fmt.Sscanf(member, registrationVersion+" %q %q %q", &r.prefix, &r.owner.Cluster, &r.owner.Fingerprint)
	if err != nil {
		return r, fmt.Errorf("the entry %.200q has a format that this release does not know; "+
			"a later release wrote it", member)
	}
	return r, nil
}

// A version is a term's number, and then a count of the term's writes to the shard. Both have a fixed width.
const (
	termDigits   = 16
	countDigits  = 10
	versionBytes = termDigits + countDigits
)

// padded spells a number with leading zeros.
func padded(number int64, digits int) string {
	text := strconv.FormatInt(number, 10)
	return strings.Repeat("0", max(0, digits-len(text))) + text
}

// fenceOf returns a task's part of a shard's fences, which may be empty.
func fenceOf(fences string, task int) string {
	return fences[min(len(fences), task*versionBytes):min(len(fences), (task+1)*versionBytes)]
}

// termIn returns the term of a fence, or 0 if it has none.
func termIn(fence string) int64 {
	number, _ := strconv.ParseInt(fence[:min(len(fence), termDigits)], 10, 64)
	return number
}

// mark returns what an index holds for a key that a task has written in a term.
func mark(task int, term int64) string { return fmt.Sprintf("%d %d", task, term) }

// taskIn returns the task of a mark.
func taskIn(mark string) int {
	text, _, _ := strings.Cut(mark, " ")
	task, _ := strconv.Atoi(text)
	return task
}
