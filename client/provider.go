package client

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/headroom/headroom/internal/hostname"
	"github.com/headroom/headroom/quota"
)

// A Provider is what an API's documentation says and its headers do not. It is
// plain data: start from a preset or from the zero value, which learns
// everything from responses.
type Provider struct {
	// Name is what [Status] shows.
	Name string
	// Hosts and Header say which API a preset is for: one of these hosts, where
	// "*.example.com" stands for any under it, or one that sends this header.
	Hosts  []string
	Header string

	// Credential returns what identifies a request's sender, where that is not in
	// the usual headers or parameters. If it is nil or returns "", those do.
	Credential func(*http.Request) string
	// Counter names the counter that a request draws on, where the API keeps
	// several. If it is nil or returns "", that is learned.
	Counter func(*http.Request) string
	// Models says that calls are counted in tokens, for each model that a JSON body
	// names. It is turned on for any host that reports a count of tokens.
	Models bool
	// Cost returns what a request draws, in the server's unit, if that is known.
	Cost func(*http.Request) (n int, known bool)

	// Window is what to call the window that the headers leave unnamed.
	Window string
	// FixedWindows says that the API keeps one counter, whose quota returns only
	// at a reset. A count that rises sooner is then known to come from a cache.
	FixedWindows bool
	// Only429 says that every 429 is a refusal, and nothing else is.
	Only429 bool
	// SharedCount says that all keys draw on one count, unless [Key.Account]
	// separates them.
	SharedCount bool
	// PerSecond and Burst are a limit on each client address, across all keys.
	// Zero means none.
	PerSecond float64
	Burst     int
	// KeyLimit and CounterLimit are limits that no header shows, on each key and
	// on each of its counters.
	KeyLimit, CounterLimit Limit
	// MaxUnauthorized is for APIs where a 401 spends quota. After this many in a
	// row, a token's calls fail locally, but for one each minute. Zero means never.
	MaxUnauthorized int
	// Lanes are the API's caps on concurrent calls.
	Lanes []Lane
	// Read reads limits in a format of the API's own. It gets each response and
	// what the standard headers said, which it may change. It must not read the
	// body or keep the report.
	Read func(*http.Response, *quota.Report)
	// ReadBody does the same after Read, for limits and refusals in the body. It
	// gets up to its first MiB, as far as that comes within a second, and the
	// caller still gets it whole. WantsBody, if not nil, picks the responses.
	ReadBody  func(resp *http.Response, body []byte, report *quota.Report)
	WantsBody func(*http.Response) bool
}

// A Limit allows so many Calls in any span of Per, and so many AtOnce. A count of
// zero sets no limit.
type Limit struct {
	Calls  int
	Per    time.Duration
	AtOnce int
}

func (l Limit) validate() error {
	if l.AtOnce < 0 {
		return fmt.Errorf("AtOnce is %d: want a positive number, or zero for no limit", l.AtOnce)
	}
	if l.Calls < 0 || (l.Calls > 0) != (l.Per > 0) {
		return fmt.Errorf("Calls is %d and Per is %v: want both positive, or both zero for no limit", l.Calls, l.Per)
	}
	return nil
}

// A Lane is a cap on the calls of one kind that an account runs at once. A call
// has a slot from when it is sent until its response headers arrive.
type Lane struct {
	Name string
	Max  int
	// Match picks the lane's requests. If nil, they join by [WithLane] or Code.
	Match func(*http.Request) bool
	// Code is the error code of the 429 that says the lane is full. A route that
	// draws it joins the lane.
	Code string
}

func (p *Provider) validate() error {
	switch {
	case p.PerSecond < 0 || math.IsNaN(p.PerSecond) || math.IsInf(p.PerSecond, 0):
		return fmt.Errorf("PerSecond is %v: want a positive number, or zero for no limit", p.PerSecond)
	case p.Burst < 0 || p.Burst > 0 && p.PerSecond == 0:
		return fmt.Errorf("Burst is %d: want a positive number together with PerSecond, or zero", p.Burst)
	case p.MaxUnauthorized < 0:
		return fmt.Errorf("MaxUnauthorized is %d: want a positive number, or zero for no limit", p.MaxUnauthorized)
	}
	for i, host := range p.Hosts {
		if !hostname.IsValid(strings.TrimPrefix(host, "*.")) {
			return fmt.Errorf(`Hosts[%d] is not a host: want "name", "name:port" or "*.name", with no scheme or path`, i)
		}
	}
	for i, lane := range p.Lanes {
		switch {
		case lane.Name == "" || !utf8.ValidString(lane.Name):
			return fmt.Errorf("Lanes[%d].Name is %q: want some text", i, lane.Name)
		case p.laneIndex(lane.Name) != i:
			return fmt.Errorf("Lanes[%d].Name is %q, and so is an earlier lane's", i, lane.Name)
		case lane.Max < 1:
			return fmt.Errorf("Lanes[%d].Max is %d: want at least 1", i, lane.Max)
		}
	}
	return cmp.Or(within("KeyLimit", p.KeyLimit.validate()), within("CounterLimit", p.CounterLimit.validate()))
}

func (p *Provider) laneIndex(name string) int {
	return slices.IndexFunc(p.Lanes, func(lane Lane) bool { return lane.Name == name })
}

// laneMatching returns the name of the first lane that claims req, or "".
func (p *Provider) laneMatching(req *http.Request) string {
	for _, lane := range p.Lanes {
		if lane.Match != nil && lane.Match(req) {
			return lane.Name
		}
	}
	return ""
}

// laneWithCode returns the name of the lane that an error code is about, or "".
func (p *Provider) laneWithCode(code string) string {
	for _, lane := range p.Lanes {
		if code != "" && lane.Code == code {
			return lane.Name
		}
	}
	return ""
}
