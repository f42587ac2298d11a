package tap

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"time"
)

// SlowReply is the round trip from which a frame of the barrier counts as slow.
const SlowReply = 400 * time.Millisecond

// linger is how long the server has to act on the last request of a client that is gone.
const linger = time.Second

// Sightings counts what the replicas met at one kind of server. It shows that a fault has hit.
type Sightings struct {
	Severed     atomic.Int64 // connections that ended on the server's side
	Slow        atomic.Int64
	OutOfMemory atomic.Int64 // writes that Redis refused
	Missing     atomic.Int64 // reads of a checkpoint that Redis lacked
}

// request is what is known of one until its reply.
type request struct {
	replica string
	mark    mark
	version int16 // of a Kafka request
	load    bool  // it reads a checkpoint from Redis
	sent    time.Time

	heartbeatOf string // a replica
}

// protocol reads frames. Each request gets one reply, in order.
type protocol interface {
	request(*bufio.Reader) ([]byte, request, error)
	// reply calls asked once it has the frame.
	reply(from *bufio.Reader, asked func() request) ([]byte, mark, error)
}

// Tap is one kind of server's relays.
type Tap struct {
	Traps *Traps
	Sightings
}

// Kafka relays from a listener to a broker, until ctx ends.
func (t *Tap) Kafka(ctx context.Context, from net.Listener, to string) {
	t.serve(ctx, from, to, kafka{})
}

// Redis relays for one replica, since Redis's commands do not name it.
func (t *Tap) Redis(ctx context.Context, from net.Listener, to, replica string) {
	t.serve(ctx, from, to, redis{replica, &t.Sightings})
}

func (t *Tap) serve(ctx context.Context, from net.Listener, to string, p protocol) {
	context.AfterFunc(ctx, func() { _ = from.Close() })
	for {
		client, err := from.Accept()
		if err != nil {
			return
		}
		go t.relay(ctx, client, to, p)
	}
}

func (t *Tap) relay(ctx context.Context, client net.Conn, to string, p protocol) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		t.Severed.Add(1)
		return
	}
	defer server.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		pending    = make(chan request, 1024)
		clientGone atomic.Bool
	)
	go func() {
		t.requests(ctx, client, server, p, pending)
		clientGone.Store(true)
		_ = client.Close()
		_ = server.SetReadDeadline(time.Now().Add(linger))
	}()
	var r request
	asked := func() request {
		select {
		case r = <-pending:
		default: // the server spoke first, as Redis does to refuse a client
			r = request{}
		}
		return r
	}
	for replies := bufio.NewReader(server); ; {
		frame, m, err := p.reply(replies, asked)
		if err != nil {
			if !clientGone.Load() {
				t.Severed.Add(1)
			}
			return
		}
		if r.mark != unmarked && time.Since(r.sent) >= SlowReply {
			t.Slow.Add(1)
		}
		if !t.Traps.pass(r.replica, m) {
			return
		}
		_, _ = client.Write(frame) // if the client is gone, requests sees that too
	}
}

func (t *Tap) requests(ctx context.Context, client, server net.Conn, p protocol, pending chan<- request) {
	for from := bufio.NewReader(client); ; {
		frame, r, err := p.request(from)
		if err != nil || !t.Traps.pass(r.replica, r.mark) {
			return
		}
		t.Traps.awaitHearing(r.heartbeatOf)
		r.sent = time.Now()
		select {
		case pending <- r:
		case <-ctx.Done():
			return
		}
		if _, err := server.Write(frame); err != nil {
			return
		}
	}
}
