package quotatest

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

// storeOddTexts are the hosts and names that file systems, key syntaxes,
// collations and escaping schemes tend to reject or confuse.
var storeOddTexts = []string{
	"", " ", ".", "..", "../x", "x", "X", "x ", "x.", "/x", `..\x`, "a/b", "a%2Fb", "a_b", "a:b", "a b", "a+b",
	"a", "{a}", "{}", "}", "*", "'", "nul", "lock", "a\x00b", "a\nb", "\xff", "\xfe",
	"\u00e9", "e\u0301", "\u00c9", "日本", "中国",
	strings.Repeat("n", 2000) + "1", strings.Repeat("n", 2000) + "2",
}

var errChangeFailed = errors.New("change failed")

func (s storeTrial) absentAndEmpty(ctx context.Context) error {
	names := []string{"a"}
	if err := s.expect(ctx, names, nil); err != nil {
		return err
	}
	return s.roundTrip(ctx, names, []byte{})
}

func (s storeTrial) anyBytes(ctx context.Context) error {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	// A short value comes last, to catch what is left of a longer one.
	for _, value := range [][]byte{every, bytes.Repeat(every, 1024), []byte(" \r\n")} {
		if err := s.roundTrip(ctx, []string{"a"}, value); err != nil {
			return err
		}
	}
	return nil
}

func (s storeTrial) order(ctx context.Context) error {
	a, b, c := []byte("a"), []byte("b"), []byte("c")
	if err := s.write(ctx, storeTTL, []string{"b", "c", "a"}, b, c, a); err != nil {
		return err
	}
	return s.expect(ctx, []string{"c", "missing", "a", "b"}, c, nil, a, b)
}

func (s storeTrial) onlyWithTTL(ctx context.Context) error {
	names, old, changed := []string{"kept", "written", "absent"}, []byte("old"), []byte("new")
	if err := s.write(ctx, storeTTL, names[:2], old, old); err != nil {
		return err
	}
	err := s.handles[0].Update(ctx, s.host, names, func(_ time.Time, records []quota.Record) error {
		copy(records, []quota.Record{{Data: changed}, {Data: changed, TTL: storeTTL}, {Data: changed}})
		return nil
	})
	if err != nil {
		return err
	}
	return s.expect(ctx, names, old, changed, nil)
}

func (s storeTrial) errorWritesNothing(ctx context.Context) error {
	names, old := []string{"present", "absent"}, []byte("old")
	if err := s.write(ctx, storeTTL, names[:1], old); err != nil {
		return err
	}
	err := s.handles[0].Update(ctx, s.host, names, func(_ time.Time, records []quota.Record) error {
		for i := range records {
			records[i] = quota.Record{Data: []byte("new"), TTL: storeTTL}
		}
		return errChangeFailed
	})
	if !errors.Is(err, errChangeFailed) {
		return errors.Join(errors.New("the error from change was not returned"), err)
	}
	return s.expect(ctx, names, old, nil)
}

// errorIsCurrent catches a store that trusts its cache when change fails.
func (s storeTrial) errorIsCurrent(ctx context.Context) error {
	names := []string{"a"}
	if err := s.roundTrip(ctx, names, []byte("old")); err != nil {
		return err
	}
	if err := s.write(ctx, storeTTL, names, []byte("new")); err != nil {
		return err
	}
	return s.handles[1].Update(ctx, s.host, names, func(_ time.Time, records []quota.Record) error {
		if string(records[0].Data) != "new" {
			return fmt.Errorf("change got the outdated record %s", describeRecord(records[0].Data))
		}
		return nil
	})
}

func (s storeTrial) distinctNames(ctx context.Context) error {
	values := make([][]byte, len(storeOddTexts))
	for i := range values {
		values[i] = []byte(strconv.Itoa(i))
	}
	return s.roundTrip(ctx, storeOddTexts, values...)
}

func (s storeTrial) distinctHosts(ctx context.Context) error {
	// The odd hosts are the same on every run, so the names are the random part.
	unique := s.host
	type place struct{ host, name string }
	var places []place
	for _, host := range storeOddTexts {
		places = append(places, place{host, unique})
	}
	// Joining a host and a name must not blur where one ends.
	for _, joint := range []string{"", ":", "/", "}:"} {
		places = append(places, place{unique + joint + "a", "b"}, place{unique, "a" + joint + "b"})
	}
	for i, p := range places {
		s.host = p.host
		value := []byte(strconv.Itoa(i))
		if err := s.write(ctx, storeTTL, []string{p.name, unique + "+"}, value, value); err != nil {
			return err
		}
	}
	for i, p := range places {
		s.host = p.host
		if err := s.expect(ctx, []string{p.name}, []byte(strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}
