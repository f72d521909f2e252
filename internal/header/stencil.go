package header

import (
	"strconv"
	"strings"
)

// A stencil is a line of a structured field with its numbers cut out. A server
// changes little else from one response to the next, so the parser of structured
// fields, which allocates, sees each stencil only once.
type stencil struct {
	// numbers are the whole numbers that follow an equals sign in the last line
	// read, and parts the text before, between and after them.
	parts   []string
	numbers []int64
	members []member
}

// read sets the members and numbers to those of line.
func (s *stencil) read(line string) {
	if !s.fits(line) {
		s.members = parseMembers(s.cut(line))
	}
}

// fits reports whether line differs from the stencil only in its numbers, and
// takes them if so.
func (s *stencil) fits(line string) bool {
	for i, part := range s.parts {
		rest, ok := strings.CutPrefix(line, part)
		if !ok || i == len(s.numbers) {
			return ok && rest == ""
		}
		n, size := leadingInteger(rest)
		if n < 0 {
			break
		}
		s.numbers[i], line = n, rest[size:]
	}
	return false
}

// cut makes the stencil of line. It returns the line with each number replaced
// by its place in numbers, counted from one.
func (s *stencil) cut(line string) string {
	s.parts, s.numbers = s.parts[:0], s.numbers[:0]
	var text strings.Builder
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == '=' && !quoted:
			n, size := leadingInteger(line[i+1:])
			if rest := line[i+1+size:]; n >= 0 && (rest == "" || strings.IndexByte(";, \t", rest[0]) >= 0) {
				s.parts, s.numbers = append(s.parts, line[:i+1]), append(s.numbers, n)
				text.WriteString(line[:i+1] + strconv.Itoa(len(s.numbers)))
				line, i = rest, -1
			}
		}
	}
	s.parts = append(s.parts, line)
	return text.String() + line
}

// A slot is a value in a stencil: the place of a number, or else its own text.
type slot struct {
	sent  bool
	place int64
	text  string
}

func slotOf(v sfValue) slot {
	place, _ := v.(int64)
	return slot{sent: v != nil, place: place, text: sfText(v)}
}

func (s *stencil) holds(v slot) bool { return v.place > 0 && v.place <= int64(len(s.numbers)) }

func (s *stencil) amount(v slot) amount {
	switch {
	case s.holds(v):
		return amount{N: int(s.numbers[v.place-1]), Known: true, sent: true}
	case v.sent:
		return parseAmount(v.text)
	}
	return amount{}
}

func (s *stencil) delay(v slot, c *clock) Delay {
	if s.holds(v) {
		return c.readNumber(decimal{whole: s.numbers[v.place-1]}, false)
	}
	return c.read(v.text, false)
}
