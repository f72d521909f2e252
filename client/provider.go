package client

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/headroom/headroom/quota"
)

// A Provider is what an API's documentation says and its headers do not. It is
// plain data: start from a preset or from the zero value, which learns
// everything from responses.
type Provider struct {
	// Window is what to call the window that the headers leave unnamed.
	Window string
	// FixedWindows says that the API keeps one counter, whose quota returns only
	// at a reset. A count that rises sooner is then known to come from a cache.
	FixedWindows bool
	// Only429 says that a 403 is never a rate limit.
	Only429 bool
	// SharedCount says that all keys draw on one count, unless [Key.Account]
	// separates them.
	SharedCount bool
	// PerSecond and Burst are a limit on each client address, across all keys.
	// Zero means none.
	PerSecond float64
	Burst     int
	// MaxUnauthorized is for APIs where a 401 spends quota. After this many in a
	// row, a token's calls fail locally, but for one each minute. Zero means never.
	MaxUnauthorized int
	// Lanes are the API's caps on concurrent calls.
	Lanes []Lane
	// Read reads limits in a format of the API's own. It gets each response and
	// what the standard headers said, which it may change. It must not read the
	// body or keep the report.
	Read func(*http.Response, *quota.Report)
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

// Loso describes the loso API: a minute and a UTC day for each key.
func Loso() Provider {
	return Provider{Window: "minute", FixedWindows: true, Only429: true}
}

// Localeo describes the Localeo API: a fixed hour for each token, which 401s
// spend and cached replies do not.
func Localeo() Provider {
	return Provider{Window: "hour", FixedWindows: true, Only429: true, MaxUnauthorized: 5}
}

// Lumirank describes the Lumirank API: a UTC minute that all of a brand's keys
// share, a limit on each address, and the lane "reports".
func Lumirank() Provider {
	return Provider{
		Window: "minute", FixedWindows: true, Only429: true, SharedCount: true,
		PerSecond: 20, Burst: 100,
		Lanes: []Lane{{Name: "reports", Max: 4, Code: "too_many_concurrent_reports"}},
	}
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
	return nil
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
