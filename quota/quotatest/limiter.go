package quotatest

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

const day = 24 * time.Hour

// An account holds the limits that its keys share.
type account struct {
	window  meter
	day     meter // nil without a daily limit
	reports int   // now running
}

// A standing is where an account's limits stand.
type standing struct{ window, day reading }

func (a *account) read(now time.Time) standing {
	st := standing{window: a.window.read(now)}
	if a.day != nil {
		st.day = a.day.read(now)
	}
	return st
}

// spend takes n requests from each limit, or all that it has left.
func (a *account) spend(now time.Time, n int) {
	for _, m := range []meter{a.window, a.day} {
		if m != nil {
			m.take(now, min(n, m.read(now).remaining))
		}
	}
}

// A visitor is what the limiter needs to know of a request. It is worked out
// beforehand so that no function of the user's runs under the server's lock.
type visitor struct {
	key, account, address string
	unauthorized, report  bool
	cacheKey              cacheKey // zero if the request is not to be cached
}

// A verdict is the server's decision on one request.
type verdict struct {
	outcome  outcome
	at       time.Time // on the server's clock
	failure  failure   // when refused, unauthorized or failed
	standing standing
	metered  bool   // standing is known
	hit      *reply // when cached
}

type outcome int

const (
	served outcome = iota
	cached
	refused
	unauthorized
	failed
	dropped
)

// judge decides on a request and counts it. A report that is served takes a
// place, which the caller gives back with endReport.
func (s *Server) judge(who visitor) verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := verdict{at: s.now()}
	if v.hit = s.cache.get(who.cacheKey, v.at); v.hit != nil {
		v.outcome = cached
	} else {
		acct := s.account(who.account)
		v.outcome, v.failure = s.admit(who, acct, v.at)
		v.standing, v.metered = acct.read(v.at), !s.limiterDown
	}
	s.total.record(v.outcome)
	s.keys[who.key].record(v.outcome)
	return v
}

// admit takes a request through the checks behind the cache. It needs s.mu.
func (s *Server) admit(who visitor, acct *account, now time.Time) (outcome, failure) {
	if wait := s.addressWait(who.address, now); wait > 0 {
		return s.refuse(overAddress, s.cfg.Burst, wait)
	}
	if !s.limiterDown && (!who.unauthorized || s.dialect.countUnauthorized) {
		switch st := acct.read(now); {
		case acct.day != nil && st.day.remaining == 0:
			return s.refuse(overDay, s.cfg.DailyLimit, st.day.retry)
		case st.window.remaining == 0:
			return s.refuse(overWindow, s.cfg.Limit, st.window.retry)
		}
		acct.spend(now, 1)
	}
	if who.unauthorized {
		return unauthorized, failure{status: http.StatusUnauthorized}
	}
	if who.report && acct.reports >= s.cfg.Reports.Max {
		return s.refuse(overReports, s.cfg.Reports.Max, 0)
	}
	switch draw, faults := s.faults.Float64(), s.cfg.Faults; {
	case draw < faults.Errors/2:
		return failed, failure{status: http.StatusInternalServerError}
	case draw < faults.Errors:
		return failed, failure{status: http.StatusServiceUnavailable}
	case draw < faults.Errors+faults.Drops:
		return dropped, failure{}
	}
	if who.report {
		acct.reports++
	}
	return served, failure{}
}

func (s *Server) refuse(why cause, limit int, wait time.Duration) (outcome, failure) {
	seconds := s.seconds(wait)
	if s.cfg.RetryAfter == RetryAfterShort {
		seconds = max(seconds-1, 0)
	}
	return refused, failure{status: http.StatusTooManyRequests, cause: why, limit: limit, retryAfter: seconds}
}

func (s *Server) endReport(who visitor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account(who.account).reports--
}

// addressWait takes a token from the address's bucket, or says how long it is
// until there is one. It needs s.mu.
func (s *Server) addressWait(address string, now time.Time) time.Duration {
	if s.cfg.PerSecond <= 0 {
		return 0
	}
	bucket := s.addresses[address]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(s.cfg.PerSecond), s.cfg.Burst)
		s.addresses[address] = bucket
	}
	if bucket.AllowN(now, 1) {
		return 0
	}
	return max(time.Duration((1-bucket.TokensAt(now))/s.cfg.PerSecond*float64(time.Second)), 1)
}

// account finds or opens an account. It needs s.mu.
func (s *Server) account(name string) *account {
	a := s.accounts[name]
	if a == nil {
		a = &account{window: newMeter(s.cfg.Algorithm, s.cfg.Limit, s.cfg.Window)}
		if s.cfg.DailyLimit > 0 {
			a.day = newMeter(FixedOnClock, s.cfg.DailyLimit, day)
		}
		s.accounts[name] = a
	}
	return a
}
