package simulation_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

// RoundTrip is the network between the transports and the server. It notes each
// attempt, and brings about the call's mishaps.
func (r *run) RoundTrip(req *http.Request) (*http.Response, error) {
	res, ok := req.Context().Value(resultKey{}).(*result)
	if !ok { // It is looking for leaked slots, so it keeps its own.
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	a, mishap := r.begin(res)
	defer func() { a.to = time.Now() }()
	if req.Body != nil {
		if body, _ := io.ReadAll(req.Body); string(body) != payload {
			r.failf("call %d was sent with the body %q", res.id, body)
		}
		req.Body.Close()
	}
	resp, err := r.deliver(req, a, mishap)
	if err != nil {
		return nil, err
	}
	a.reply, a.header, resp.Body = resp.StatusCode, resp.Header, res.track(resp.Body)
	return resp, nil
}

func (r *run) begin(res *result) (a *attempt, m mishap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(res.attempts); n < len(res.Mishaps) {
		m = res.Mishaps[n]
	}
	a = &attempt{result: res, from: time.Now()}
	res.attempts, r.attempts = append(res.attempts, a), append(r.attempts, a)
	return a, m
}

func (r *run) deliver(req *http.Request, a *attempt, m mishap) (*http.Response, error) {
	switch m {
	case basePanics:
		panic(errPanic)
	case noConnection:
		a.unsent = true
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case strayRefusal:
		if err := sleep(req.Context(), r.Server.Latency); err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
	}
	resp, err := r.server.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if r.NoReset {
		resp.Header.Del("X-RateLimit-Reset")
	}
	if a.answer = resp.StatusCode; a.Cost > 0 && a.answer == http.StatusOK {
		resp.Body = io.NopCloser(strings.NewReader(fmt.Sprintf(`{"usage":{"total_tokens":%d}}`, a.Used)))
	}
	switch m {
	case lostReply:
		return nil, io.ErrUnexpectedEOF
	case badGateway:
		resp.StatusCode, resp.Header = http.StatusBadGateway, http.Header{}
	case slowReply:
		err = sleep(req.Context(), stall)
	case hungReply:
		err = sleep(req.Context(), hang)
	}
	return resp, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
