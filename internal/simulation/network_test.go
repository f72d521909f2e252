package simulation_test

import (
	"io"
	"net"
	"net/http"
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
	a = &attempt{result: res, span: span{from: time.Now()}}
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
	}
	resp, err := r.server.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	a.answer = resp.StatusCode
	switch m {
	case lostReply:
		return nil, io.ErrUnexpectedEOF
	case badGateway:
		resp.StatusCode, resp.Header = http.StatusBadGateway, http.Header{}
	case slowReply:
		select {
		case <-time.After(stall):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	return resp, nil
}
