// Package hostname spells and matches the names of hosts, with or without a port.
package hostname

import (
	"net/url"
	"slices"
	"strings"
)

// Of returns u's host in the one spelling that counts are kept under.
func Of(u *url.URL) string {
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	return strings.ToLower(strings.TrimSuffix(u.Host, defaultPort))
}

// IsValid reports whether host is a name or an address and nothing more.
func IsValid(host string) bool {
	u, err := url.Parse("//" + host)
	return err == nil && u.Host == host && u.Hostname() != "" && !strings.Contains(host, "*")
}

// Matches reports whether a host is one of the patterns. One with no port matches any.
func Matches(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, isWild := strings.CutPrefix(strings.ToLower(pattern), "*")
		matches := func(name, pattern string) bool { return name == pattern || isWild && strings.HasSuffix(name, pattern) }
		// Counts are kept without a default port, so it cannot tell hosts apart here.
		return matches((&url.URL{Host: host}).Hostname(), pattern) || matches(host, strings.TrimSuffix(strings.TrimSuffix(pattern, ":443"), ":80"))
	})
}

// HasOddPort reports whether a name from [Of] has the default port of the other
// scheme, so that it may also be how a host of that scheme is written.
func HasOddPort(name string) bool {
	return strings.HasSuffix(name, ":443") || strings.HasSuffix(name, ":80")
}
