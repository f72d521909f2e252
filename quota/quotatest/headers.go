package quotatest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// limitHeaders returns the headers that tell a caller where it stands.
func (s *Server) limitHeaders(v verdict) http.Header {
	h := make(http.Header)
	if v.outcome == refused && v.failure.cause != overReports && s.cfg.RetryAfter != RetryAfterAbsent {
		h.Set("Retry-After", strconv.FormatInt(v.failure.retryAfter, 10))
	}
	if !v.metered || v.outcome == refused && s.dialect.bareRefusals {
		return h
	}
	st := v.standing
	if s.cfg.ConstantReset {
		st.window.reset = s.cfg.Window
	}
	switch s.cfg.Headers {
	case RelativeHeaders:
		s.setTrio(h, st, s.seconds(st.window.reset))
	case EpochHeaders:
		s.setTrio(h, st, v.at.Unix()+s.seconds(time.Duration(v.at.Nanosecond())+st.window.reset))
	case IETFHeaders:
		s.addPolicy(h, "default", s.cfg.Limit, s.cfg.Window, st.window)
		if s.cfg.DailyLimit > 0 {
			s.addPolicy(h, "day", s.cfg.DailyLimit, day, st.day)
		}
	}
	return h
}

// trioNames are a dialect's header names in canonical form, which is too slow
// to work out for each reply.
type trioNames struct{ limit, remaining, reset, dailyLimit, dailyRemaining string }

func newTrioNames(prefix string) trioNames {
	name := func(suffix string) string { return http.CanonicalHeaderKey(prefix + suffix) }
	return trioNames{name("Limit"), name("Remaining"), name("Reset"), name("Daily-Limit"), name("Daily-Remaining")}
}

func (s *Server) setTrio(h http.Header, st standing, reset int64) {
	h.Set(s.names.limit, strconv.Itoa(s.cfg.Limit))
	h.Set(s.names.remaining, strconv.Itoa(st.window.remaining))
	h.Set(s.names.reset, strconv.FormatInt(reset, 10))
	if s.cfg.DailyLimit > 0 {
		h.Set(s.names.dailyLimit, strconv.Itoa(s.cfg.DailyLimit))
		h.Set(s.names.dailyRemaining, strconv.Itoa(st.day.remaining))
	}
}

// addPolicy adds one member to each of the two IETF lists.
func (s *Server) addPolicy(h http.Header, name string, limit int, window time.Duration, r reading) {
	add := func(field, member string) {
		if list := h.Get(field); list != "" {
			member = list + ", " + member
		}
		h.Set(field, member)
	}
	add("RateLimit-Policy", fmt.Sprintf("%q;q=%d;w=%d", name, limit, secondsUp(window)))
	add("RateLimit", fmt.Sprintf("%q;r=%d;t=%d", name, r.remaining, s.seconds(r.reset)))
}

// seconds rounds d as this server does.
func (s *Server) seconds(d time.Duration) int64 {
	if s.cfg.RoundDown {
		return int64(d / time.Second)
	}
	return secondsUp(d)
}

func secondsUp(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
