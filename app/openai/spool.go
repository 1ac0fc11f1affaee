package openai

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agentpay/agentpay/internal/quota"
)

const (
	// These bound the chunks that callers have not read yet: of one stream, which is about 30,000 tokens, of one
	// account, and of a process.
	streamUnreadBytesMax  = 8 << 20
	accountUnreadBytesMax = 64 << 20
	allUnreadBytesMax     = 256 << 20
	// stallTimeMax is how long in all a full spool may keep its provider waiting, before the stream is stopped.
	stallTimeMax = 3 * time.Second
)

var errTooFarBehind = errors.New("the caller does not read the stream as fast as it is made")

// spool stands between a provider's stream and its caller, so that a slow reader holds memory and no provider slot.
type spool struct {
	account string
	// ofStream has only this stream's chunks, and ofProcess those of all streams.
	ofStream, ofProcess *quota.Pool
	stallLeft           time.Duration

	mu      sync.Mutex
	changed *sync.Cond
	chunks  [][]byte
	closed  bool
	// failure is why the caller will not get every chunk.
	failure error
	drained chan struct{}
}

// startSpool passes what is added to write, in order and from another goroutine, until close.
func startSpool(ofProcess *quota.Pool, account string, write func(chunk []byte) error) *spool {
	s := &spool{
		account: account, ofProcess: ofProcess, stallLeft: stallTimeMax, drained: make(chan struct{}),
		// The stream is the pool's only owner, so only its share bounds it.
		ofStream: quota.New(2*streamUnreadBytesMax, streamUnreadBytesMax),
	}
	s.changed = sync.NewCond(&s.mu)
	go s.drain(write)
	return s
}

// add fails once the caller has gone or has fallen too far behind. It is not for concurrent use.
func (s *spool) add(chunk []byte) error {
	s.mu.Lock()
	failure := s.failure
	s.mu.Unlock()
	if failure != nil {
		return failure
	}
	size := int64(len(chunk))
	if !s.take(s.ofStream, size) {
		return s.overflow()
	}
	if !s.take(s.ofProcess, size) {
		s.ofStream.Give(s.account, size)
		return s.overflow()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = append(s.chunks, bytes.Clone(chunk))
	s.changed.Signal()
	return nil
}

func (s *spool) take(pool *quota.Pool, size int64) bool {
	if pool.TryTake(s.account, size) {
		return true
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), s.stallLeft)
	defer cancel()
	taken := pool.Take(ctx, s.account, size)
	s.stallLeft -= time.Since(began)
	return taken
}

// overflow refuses all later chunks too, since a stream with a gap would pass for a whole one.
func (s *spool) overflow() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = errTooFarBehind
	}
	return s.failure
}

// close returns once every chunk has been written or dropped. Its error says that the caller lacks some.
func (s *spool) close() error {
	s.mu.Lock()
	s.closed = true
	s.changed.Signal()
	s.mu.Unlock()
	<-s.drained
	return s.failure
}

func (s *spool) drain(write func(chunk []byte) error) {
	defer close(s.drained)
	var failure error
	for chunk := s.next(failure); chunk != nil; chunk = s.next(failure) {
		if failure == nil {
			failure = write(chunk)
		}
		s.ofProcess.Give(s.account, int64(len(chunk)))
		s.ofStream.Give(s.account, int64(len(chunk)))
	}
}

// next notes the failure of any write, and waits for a chunk. It returns nil once the spool is closed and empty.
func (s *spool) next(failure error) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure != nil {
		s.failure = failure
	}
	for len(s.chunks) == 0 && !s.closed {
		s.changed.Wait()
	}
	if len(s.chunks) == 0 {
		return nil
	}
	chunk := s.chunks[0]
	s.chunks[0], s.chunks = nil, s.chunks[1:]
	return chunk
}
