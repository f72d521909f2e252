package quotatest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

var errDropped = fmt.Errorf("quotatest: connection dropped: %w", io.ErrUnexpectedEOF)

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) clone() *reply {
	r.header = r.header.Clone()
	return &r
}

// exchange is the whole trip of one request: there, answered, and back.
func (s *Server) exchange(r *http.Request) (*reply, error) {
	who := s.identify(r)
	s.track(who.key, +1)
	defer s.track(who.key, -1)

	there, back := s.legs()
	if err := sleep(r.Context(), there); err != nil {
		return nil, err
	}
	v := s.judge(who)
	rep := s.answer(r, who, v)
	event := Event{Time: v.at.Add(-s.cfg.ClockSkew), Key: who.key, Request: r}
	if rep != nil {
		event.Status = rep.status
		rep.header.Set("Date", s.now().UTC().Format(http.TimeFormat))
		rep.header.Set("Content-Length", strconv.Itoa(len(rep.body)))
	}
	s.notify(event)

	if err := sleep(r.Context(), back); err != nil {
		return nil, err
	}
	if rep == nil {
		return nil, errDropped
	}
	return rep, nil
}

func (s *Server) identify(r *http.Request) visitor {
	who := visitor{key: keyOf(r.Header)}
	who.account = s.cfg.Account(who.key)
	who.address, _, _ = net.SplitHostPort(r.RemoteAddr) // callers with no IP address share ""
	who.unauthorized = s.cfg.Unauthorized != nil && s.cfg.Unauthorized(who.key)
	who.report = s.cfg.Reports.Match != nil && s.cfg.Reports.Match(r)
	if r.Method == http.MethodGet && s.cfg.Cache.Match != nil && s.cfg.Cache.Match(r) {
		who.cacheKey = cacheKey{who.key, r.Host + r.URL.RequestURI()}
	}
	return who
}

func keyOf(h http.Header) string {
	auth := h.Get("Authorization")
	if auth == "" {
		return h.Get("X-Api-Key")
	}
	if scheme, token, _ := strings.Cut(auth, " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return auth
}

// legs draws the travel times of a request and of its reply.
func (s *Server) legs() (there, back time.Duration) {
	there = s.cfg.Latency / 2
	back = s.cfg.Latency - there
	if half := int64(s.cfg.Jitter / 2); half > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		there += time.Duration(s.jitter.Int64N(half))
		back += time.Duration(s.jitter.Int64N(half))
	}
	return there, back
}

// answer carries out a verdict. It returns nil if there is to be no reply.
func (s *Server) answer(r *http.Request, who visitor, v verdict) *reply {
	switch v.outcome {
	case served:
		return s.serve(r, who, v)
	case cached:
		return v.hit.clone()
	case dropped:
		return nil
	default:
		h := s.limitHeaders(v)
		h.Set("Content-Type", s.dialect.errorType)
		return &reply{v.failure.status, h, []byte(s.dialect.errorBody(v.failure))}
	}
}

func (s *Server) serve(r *http.Request, who visitor, v verdict) *reply {
	if who.report {
		defer s.endReport(who)
		if sleep(r.Context(), s.cfg.Reports.Duration) != nil {
			return nil
		}
	}
	content := s.content(r)
	rep := &reply{content.status, s.limitHeaders(v), content.body}
	maps.Copy(rep.header, content.header)
	if who.cacheKey != (cacheKey{}) && rep.status == http.StatusOK {
		if s.cfg.Cache.ReplayHeaders {
			content = *rep
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cache.put(who.cacheKey, cacheEntry{content.clone(), s.now().Add(s.cfg.Cache.TTL)})
	}
	return rep
}

// content is the reply of the application behind the limiter.
func (s *Server) content(r *http.Request) reply {
	if s.cfg.Handler == nil {
		return reply{http.StatusOK, http.Header{"Content-Type": {jsonType}}, []byte("{}")}
	}
	rec := httptest.NewRecorder()
	s.cfg.Handler.ServeHTTP(rec, r)
	return reply{rec.Code, rec.Header(), rec.Body.Bytes()}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
