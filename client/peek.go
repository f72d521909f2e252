package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"
)

// Error bodies are read up to this size and for this long. A connection whose
// body is larger or slower is not worth saving.
const (
	peekSize = 64 << 10
	peekTime = time.Second
)

// peek returns the start of a response's body and whether that is all of it,
// and leaves the body to be read from its beginning.
func peek(ctx context.Context, resp *http.Response) (head []byte, whole bool) {
	if resp.Body == nil {
		return nil, true
	}
	b, ok := resp.Body.(*peekedBody)
	if !ok {
		b = &peekedBody{source: resp.Body, done: make(chan struct{})}
		resp.Body = b
		go b.fill()
		timer := time.NewTimer(peekTime)
		defer timer.Stop()
		select {
		case <-b.done:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	select {
	case <-b.done:
		return b.head, b.err == nil && len(b.head) < peekSize
	default:
		return nil, false
	}
}

// A peekedBody is a body whose start is read ahead.
type peekedBody struct {
	source io.ReadCloser
	// done is closed when the fields below it are set.
	done chan struct{}
	head []byte
	err  error
	rest *bytes.Reader
}

func (b *peekedBody) fill() {
	defer close(b.done)
	b.head, b.err = io.ReadAll(io.LimitReader(b.source, peekSize))
	b.rest = bytes.NewReader(b.head)
}

func (b *peekedBody) Read(p []byte) (int, error) {
	<-b.done
	switch {
	case b.rest.Len() > 0:
		return b.rest.Read(p)
	case b.err != nil:
		return 0, b.err
	case len(b.head) < peekSize:
		return 0, io.EOF
	}
	return b.source.Read(p)
}

// Close also ends a read ahead that has stalled.
func (b *peekedBody) Close() error { return b.source.Close() }
