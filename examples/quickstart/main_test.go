package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestOnlyThePlainClientIsRefused(t *testing.T) {
	var out strings.Builder
	if err := compare(&out, 30); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`plain client +20 served +10 refused`, `headroom +30 served +0 refused`} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no line matches %q in:\n%s", want, &out)
		}
	}
}
