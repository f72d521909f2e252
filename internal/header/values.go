package header

import (
	"iter"
	"math"
	"strings"
	"time"
	"unicode"
)

const (
	// maxCount is the largest integer of a structured field. Sums and
	// percentages of counts this size cannot overflow 64 bits.
	maxCount  = min(999_999_999_999_999, math.MaxInt)
	maxDigits = 15
	// maxName bounds the bytes of a name that a server chooses.
	maxName = 64
)

// items yields the members of a comma-separated list that may span lines. A
// line that holds a date is one member, commas and all.
func items(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for more := true; more; {
				item := line
				comma := strings.IndexByte(line, ',')
				if more = comma >= 0 && !isWeekday(line[:comma]); more {
					item, line = line[:comma], line[comma+1:]
				}
				if !yield(strings.TrimSpace(item)) {
					return
				}
			}
		}
	}
}

func isWeekday(s string) bool {
	s = strings.TrimSpace(s)
	for d := time.Sunday; d <= time.Saturday; d++ {
		if name := d.String(); s == name || s == name[:3] {
			return true
		}
	}
	return false
}

// A decimal is a number written as digits with an optional fraction.
type decimal struct {
	whole      int64
	billionths int64
	fractional bool
}

// cutDecimal reads the decimal at the start of s, and reports whether only
// parameters follow it. Unlike strconv, it allocates nothing when it fails, and
// takes no sign, exponent, other base or NaN.
func cutDecimal(s string) (d decimal, params string, ok bool) {
	i, whole := 0, uint64(0)
	for ; i < len(s) && isDigit(s[i]); i++ {
		whole = whole*10 + uint64(s[i]-'0')
	}
	const longest = len("9223372036854775807") // So many digits cannot overflow a uint64.
	if i == 0 || i > longest || whole > math.MaxInt64 {
		return d, "", false
	}
	d.whole = int64(whole)
	if i < len(s) && s[i] == '.' {
		d.fractional = true
		i++
		for place := int64(1e8); i < len(s) && isDigit(s[i]); i, place = i+1, place/10 {
			d.billionths += int64(s[i]-'0') * place
		}
	}
	if i == len(s) {
		return d, "", true
	}
	params, ok = strings.CutPrefix(strings.TrimSpace(s[i:]), ";")
	return d, params, ok
}

// leadingInteger returns the count that the first size bytes of s spell, or -1.
func leadingInteger(s string) (n int64, size int) {
	for ; size < len(s); size++ {
		digit := int64(s[size]) - '0'
		if uint64(digit) > 9 {
			break
		}
		n = n*10 + digit
	}
	if size == 0 || size > maxDigits || n > maxCount {
		return -1, size
	}
	return n, size
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// An amount is a count as a header gives it.
type amount struct {
	Count
	// sent tells an unreadable count from one that is missing.
	sent     bool
	negative bool
	// length is the window given with the count, as in "100;w=60".
	length time.Duration
}

// parseAmount rounds down, since part of a request buys nothing.
func parseAmount(item string) amount {
	d, params, ok := cutDecimal(item)
	if !ok || d.whole > maxCount {
		return amount{sent: true, negative: strings.HasPrefix(item, "-")}
	}
	a := amount{N: int(d.whole), Known: true, sent: true}
	for params != "" {
		var param string
		param, params, _ = strings.Cut(params, ";")
		if key, value, _ := strings.Cut(strings.TrimSpace(param), "="); key == "w" || key == "window" {
			a.length = parseLength(value)
		}
	}
	return a
}

// parseLength reads a number of seconds, or returns zero.
func parseLength(s string) time.Duration {
	d, _, ok := cutDecimal(s)
	if !ok || d.whole > int64(maxDelay/time.Second) {
		return 0
	}
	return d.times(time.Second)
}

// times returns d units. The caller checks that the result fits.
func (d decimal) times(unit time.Duration) time.Duration {
	return time.Duration(d.whole)*unit + time.Duration(d.billionths)*unit/1e9
}

// CleanName makes a server's text fit to show and to store.
func CleanName(s string) string {
	if len(s) <= maxName && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return s
	}
	s = strings.TrimSpace(s)
	s = strings.ToValidUTF8(s[:min(len(s), maxName)], "")
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, s)
}
