package quotatest

import (
	"net/http"
	"time"
)

// Counts say what became of the requests that reached a server. Each request
// is in exactly one of the first five.
type Counts struct {
	Served       int // passed to the Handler, whatever it answered
	Refused      int // answered with 429, by any limit
	Faults       int // answered with 500 or 503, or dropped, by Config.Faults
	Unauthorized int // answered with 401
	Cached       int // answered from the cache
	Peak         int // the most requests under way at once, latency included
}

// An Event tells [Config.OnRequest] of one request.
type Event struct {
	// Time is when the request was counted, on the caller's clock.
	Time time.Time
	Key  string
	// Status is zero if there was no reply: the connection was dropped, or the
	// caller left while its report ran.
	Status int
	// Request is for its method, URL and headers. Its body may have been read.
	Request *http.Request
}

// Counts returns the counts so far, for all keys together.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total.Counts
}

// KeyCounts returns the counts so far for one key.
func (s *Server) KeyCounts(key string) Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.keys[key]; t != nil {
		return t.Counts
	}
	return Counts{}
}

type tally struct {
	Counts
	underWay int
}

func (t *tally) record(o outcome) {
	switch o {
	case served:
		t.Served++
	case cached:
		t.Cached++
	case refused:
		t.Refused++
	case unauthorized:
		t.Unauthorized++
	case failed, dropped:
		t.Faults++
	}
}

// track notes that a request of the key began (+1) or ended (-1).
func (s *Server) track(key string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys[key] == nil {
		s.keys[key] = new(tally)
	}
	for _, t := range []*tally{&s.total, s.keys[key]} {
		t.underWay += change
		t.Peak = max(t.Peak, t.underWay)
	}
}

func (s *Server) notify(e Event) {
	if s.cfg.OnRequest == nil {
		return
	}
	s.hookMu.Lock()
	defer s.hookMu.Unlock()
	s.cfg.OnRequest(e)
}
