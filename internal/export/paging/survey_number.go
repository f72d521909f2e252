package paging

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/headroom/headroom/internal/export/envelope"
)

// maxSingles is how long a fan-out holds out for an input with a second page. That
// may show links, which save the request for an empty page, and a larger limit.
const maxSingles = 20

// findNumber tries page numbers and offsets.
func (w *walk) findNumber(ctx context.Context, first page) (bool, error) {
	rows, signed := len(first.rows), first.SignOfMoreThanOne() != ""
	accounted := first.Total() == int64(rows) && !slices.Contains(usualSizes, rows)
	if rows == 0 || w.Given.Next != "" || !signed && (w.unnumbered || rows < w.plan.Whole || accounted) {
		return false, nil
	}
	for _, name := range w.numberParams(first) {
		second, err := w.probeSecond(ctx, first, name)
		switch {
		case err != nil:
			return false, err
		case second.startsLike(first):
			continue
		case len(second.rows) > 0 && second.shared(first) == len(second.rows) && !signed:
			// The server sends all it has unless it is asked for a page.
			w.plan.Whole = math.MaxInt32
			return false, nil
		}
		switch obeys, err := w.obeysNumber(ctx, first, second); {
		case obeys && w.Many && len(second.rows) == 0 && !signed && w.singles < maxSingles:
			w.plan.Whole = rows
			w.singles++
			return false, nil
		case obeys || err != nil:
			return obeys, err
		}
	}
	w.unnumbered = true
	return false, nil
}

// obeysNumber is given the reply to a later number, which is not the first page.
// A filter would do that too, but would not give the first page for its own number.
func (w *walk) obeysNumber(ctx context.Context, first, later page) (obeys bool, err error) {
	if w.plan.Origin, err = w.findOrigin(ctx, first); err != nil {
		if _, unfit := errors.AsType[MisfitError](err); unfit {
			err = nil
		}
		return false, err
	}
	if later.follows(first) {
		return true, nil
	}
	again, _, err := w.probe(ctx, Spot{Number: w.plan.Origin})
	return again.startsLike(first) && len(again.rows) == len(first.rows), err
}

func (w *walk) numberParams(first page) []string {
	own := w.first.Names()
	if w.first.GraphQL {
		own = submatches(graphVariable, w.query())
	} else {
		for _, m := range first.Numbers() {
			own = append(own, m.Key)
		}
	}
	// A "start" or "from" that is not a number is a date.
	names := slices.Concat(matching(envelope.NamesPage, own), matching(envelope.NamesOffset, own))
	if !w.first.GraphQL {
		names = append(names, usualNumber...)
	}
	return w.candidates(slices.DeleteFunc(names, func(name string) bool {
		_, err := strconv.ParseUint(cmp.Or(w.first.Get(name), "0"), 10, 24)
		return err != nil
	}))
}

// findOrigin returns the number of the first page. A wrong guess would drop or
// double a page without a sign.
func (w *walk) findOrigin(ctx context.Context, first page) (int64, error) {
	asked := w.first.Get(w.plan.Param)
	given, err := strconv.ParseInt(cmp.Or(asked, "0"), 10, 64)
	if err != nil {
		return 0, misfit("%s in the request is not a number", w.plan.Param)
	}
	if given != 0 {
		return given, nil
	}
	one, _, err := w.probe(ctx, Spot{Number: 1})
	switch {
	case err != nil:
		return 0, err
	case w.plan.Paging == ByOffset:
		return w.findOffsetOrigin(ctx, first, one)
	case one.startsLike(first):
		return 1, nil
	case asked != "":
		return 0, nil
	}
	// Page 1 is the second page, unless the first has changed in the meantime.
	zero, _, err := w.probe(ctx, Spot{Number: 0})
	if err != nil || zero.startsLike(first) {
		return 0, err
	}
	return 0, misfit("neither page 0 nor page 1 matches the first page: put %s=0 or %[1]s=1 in -url to say where they start", w.plan.Param)
}

// findOffsetOrigin also makes sure that one more in the offset is one row further.
func (w *walk) findOffsetOrigin(ctx context.Context, first, one page) (origin int64, err error) {
	next := one
	if one.startsLike(first) {
		origin = 1
		if next, _, err = w.probe(ctx, Spot{Number: 2}); err != nil {
			return 0, err
		}
	}
	if len(first.rows) > 1 && len(next.rows) > 0 && next.shared(first) == 0 {
		return 0, misfit("%s=%d does not start at the second row: %s", w.plan.Param, origin+1, w.suspects())
	}
	return origin, nil
}

// checkNotNumbered is for a mode that the user gave. If it finds nothing to follow
// in a first page that gives no sign either way, the mode is as likely to be wrong.
func (w *walk) checkNotNumbered(ctx context.Context, first page) error {
	given := w.plan
	if next, _ := w.spotAfter(first); next != (Spot{}) || len(first.rows) == 0 || given.Paging == OnePage || first.markedLast() || first.SignOfMoreThanOne() != "" {
		return nil // The walk has something to go by.
	}
	if w.Many || w.first.GraphQL {
		return nil
	}
	defer func() { w.plan = given }()
	for _, name := range usualNumber {
		second, err := w.probeSecond(ctx, first, name)
		if err != nil {
			return err
		}
		if second.follows(first) && !w.Unchecked {
			return misfit("-paging %s finds one page, but the server has more for -paging %s -param %s", given.Paging, w.plan.Paging, name)
		}
	}
	return nil
}

// probeSecond asks for a page after the first by a number in the parameter name,
// and leaves the plan set for that.
func (w *walk) probeSecond(ctx context.Context, first page, name string) (page, error) {
	second, _, err := w.probe(ctx, Spot{Number: w.secondNumber(first, name)})
	return second, err
}

// secondNumber returns the number that probeSecond sends, and sets the plan likewise.
func (w *walk) secondNumber(first page, name string) int64 {
	number, _ := strconv.ParseInt(w.first.Get(name), 10, 64) // zero if there is none
	if w.plan.Param = name; envelope.NamesPage(name) || name == "p" {
		w.plan.Paging = ByPage
		return max(number+1, 2) // Page 1 may be the first.
	}
	w.plan.Paging = ByOffset
	return number + int64(len(first.rows))
}
