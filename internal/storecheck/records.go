package storecheck

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/quota"
)

// oddTexts are the hosts and names that file systems, key syntaxes,
// collations and escaping schemes tend to reject or confuse.
var oddTexts = []string{
	"", " ", ".", "..", "../x", "x", "X", "x ", "x.", "/x", `..\x`, "a/b", "a%2Fb", "a_b", "a:b", "a b", "a+b",
	"a", "{a}", "{}", "}", "*", "'", "nul", "lock", "a\x00b", "a\nb", "\xff", "\xfe",
	"\u00e9", "e\u0301", "\u00c9", "日本", "中国",
	strings.Repeat("n", 2000) + "1", strings.Repeat("n", 2000) + "2",
}

var errChangeFailed = errors.New("change failed")

func (t trial) absentAndEmpty(ctx context.Context) error {
	names := []string{"a"}
	if err := t.expect(ctx, names, nil); err != nil {
		return err
	}
	return t.roundTrip(ctx, names, []byte{})
}

func (t trial) anyBytes(ctx context.Context) error {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	// A short value comes last, to catch what is left of a longer one.
	for _, value := range [][]byte{every, bytes.Repeat(every, 1024), []byte(" \r\n")} {
		if err := t.roundTrip(ctx, []string{"a"}, value); err != nil {
			return err
		}
	}
	return nil
}

func (t trial) order(ctx context.Context) error {
	a, b, c := []byte("a"), []byte("b"), []byte("c")
	if err := t.write(ctx, longTTL, []string{"b", "c", "a"}, b, c, a); err != nil {
		return err
	}
	return t.expect(ctx, []string{"c", "missing", "a", "b"}, c, nil, a, b)
}

func (t trial) onlyWithTTL(ctx context.Context) error {
	names, old, changed := []string{"kept", "written", "absent"}, []byte("old"), []byte("new")
	if err := t.write(ctx, longTTL, names[:2], old, old); err != nil {
		return err
	}
	err := t.handles[0].Update(ctx, t.host, names, func(_ time.Time, records []quota.Record) error {
		copy(records, []quota.Record{{Data: changed}, {Data: changed, TTL: longTTL}, {Data: changed}})
		return nil
	})
	if err != nil {
		return err
	}
	return t.expect(ctx, names, old, changed, nil)
}

func (t trial) errorWritesNothing(ctx context.Context) error {
	names, old := []string{"present", "absent"}, []byte("old")
	if err := t.write(ctx, longTTL, names[:1], old); err != nil {
		return err
	}
	err := t.handles[0].Update(ctx, t.host, names, func(_ time.Time, records []quota.Record) error {
		for i := range records {
			records[i] = quota.Record{Data: []byte("new"), TTL: longTTL}
		}
		return errChangeFailed
	})
	if !errors.Is(err, errChangeFailed) {
		return errors.Join(errors.New("the error from change was not returned"), err)
	}
	return t.expect(ctx, names, old, nil)
}

// errorIsCurrent catches a store that trusts its cache when change fails.
func (t trial) errorIsCurrent(ctx context.Context) error {
	names := []string{"a"}
	if err := t.roundTrip(ctx, names, []byte("old")); err != nil {
		return err
	}
	if err := t.write(ctx, longTTL, names, []byte("new")); err != nil {
		return err
	}
	return t.handles[1].Update(ctx, t.host, names, func(_ time.Time, records []quota.Record) error {
		if string(records[0].Data) != "new" {
			return fmt.Errorf("change got the outdated record %s", describe(records[0].Data))
		}
		return nil
	})
}

func (t trial) distinctNames(ctx context.Context) error {
	values := make([][]byte, len(oddTexts))
	for i := range values {
		values[i] = []byte(strconv.Itoa(i))
	}
	return t.roundTrip(ctx, oddTexts, values...)
}

func (t trial) distinctHosts(ctx context.Context) error {
	// The odd hosts are the same on every run, so the names are the random part.
	unique := t.host
	type place struct{ host, name string }
	var places []place
	for _, host := range oddTexts {
		places = append(places, place{host, unique})
	}
	// Joining a host and a name must not blur where one ends.
	for _, joint := range []string{"", ":", "/", "}:"} {
		places = append(places, place{unique + joint + "a", "b"}, place{unique, "a" + joint + "b"})
	}
	for i, p := range places {
		t.host = p.host
		value := []byte(strconv.Itoa(i))
		if err := t.write(ctx, longTTL, []string{p.name, unique + "+"}, value, value); err != nil {
			return err
		}
	}
	for i, p := range places {
		t.host = p.host
		if err := t.expect(ctx, []string{p.name}, []byte(strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}
