package quota

import (
	"strconv"
	"strings"
)

// maxDigits is the length of the longest integer in a structured field.
const maxDigits = 15

// A stencil is a line of a structured field with its numbers cut out. A server
// changes little else from one response to the next, so the parser of structured
// fields, which allocates, sees each stencil only once.
type stencil struct {
	// text is the line, with each whole number that follows an equals sign
	// replaced by its place in numbers, counted from one.
	text    []byte
	numbers []string
	// members is what the text in parsed holds.
	parsed  string
	members []member
}

// read returns the members of a line, in terms of the stencil.
func (s *stencil) read(line string) []member {
	if s.cut(line); string(s.text) != s.parsed {
		s.parsed = string(s.text)
		s.members = parseMembers(s.parsed)
	}
	return s.members
}

func (s *stencil) cut(line string) {
	s.text, s.numbers = s.text[:0], s.numbers[:0]
	quoted, copied := false, 0
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == '=' && !quoted:
			if number := wholeNumberAt(line[i+1:]); number != "" {
				s.numbers = append(s.numbers, number)
				s.text = strconv.AppendInt(append(s.text, line[copied:i+1]...), int64(len(s.numbers)), 10)
				i += len(number)
				copied = i + 1
			}
		}
	}
	s.text = append(s.text, line[copied:]...)
}

// wholeNumberAt returns the digits that s starts with, if they are all of a value.
func wholeNumberAt(s string) string {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	if n > maxDigits || n < len(s) && !strings.ContainsRune(";, \t", rune(s[n])) {
		return ""
	}
	return s[:n]
}

// fill returns a value of one of the members as it stands in the line.
func (s *stencil) fill(v sfValue) string {
	if place, ok := v.(int64); ok && place > 0 && place <= int64(len(s.numbers)) {
		return s.numbers[place-1]
	}
	return sfText(v)
}

func (s *stencil) amount(v sfValue) amount {
	if v == nil {
		return amount{}
	}
	return parseAmount(s.fill(v))
}
