package paging

import (
	"context"
	"errors"
	"slices"

	"github.com/headroom/headroom/internal/export/request"
)

// errUntried ends a survey at the first guess that would cost a request.
var errUntried = errors.New("the guess was not tried")

// A Sample describes a walk by its first page.
type Sample struct {
	// Plan has only what is certain.
	Plan Plan
	Rows int
	// Total and Pages are what the walk would come to, or zero if that is unknown.
	Total, Pages int64
	// Numbered is set if the pages are, or are likely to be, asked for by number.
	Numbered bool
	// Assumed is set if it was not tried how to get to the second page.
	Assumed bool
	// MayGrow is set if the walk may find a larger page than this did.
	MayGrow bool
}

// Sample takes two requests: the user's own, and one that tries many guesses at
// once. That shows what the best of them brings, though not which it is.
func (w *Walker) Sample(ctx context.Context, r request.Request) (s Sample, err error) {
	k := &walk{Walker: w, first: r, plan: w.known()}
	got, err := k.probeFirst(ctx)
	if err != nil {
		return Sample{}, err
	}
	first, err := k.readFirst(got)
	if err != nil {
		return Sample{}, err
	}
	k.thrifty = true
	err = k.findMode(ctx, first)
	k.thrifty = false
	assumed := errors.Is(err, errUntried)
	switch {
	case err != nil && !assumed:
		return Sample{}, err
	case assumed && first.SignOfMoreThanOne() == "" && !slices.Contains(usualSizes, len(first.rows)):
		return k.sampleSecond(ctx, first)
	case k.plan.Paging == "" || k.plan.Limit != 0:
		s = k.describe(first, assumed)
	default:
		s, err = k.sampleLarger(ctx, first, assumed)
	}
	// A walk that would fail at its first page has no forecast.
	if err == nil && s.Pages == 1 && !s.Numbered && s.Rows == len(first.rows) {
		err = k.checkProgress(ctx, first, &Position{}, true)
	}
	return s, err
}

// sampleLarger asks for a larger page under every name at once. A server that
// rejects this is asked for a modest one, and then by the likeliest name alone.
func (w *walk) sampleLarger(ctx context.Context, first page, assumed bool) (Sample, error) {
	all, sizes := w.limitParams(first), w.sizes(first)
	small := w.describe(first, assumed)
	if len(all) == 0 || len(sizes) == 0 {
		return small, nil
	}
	small.MayGrow = true
	for try := range len(sizes) + min(len(all)-1, 1) {
		r, names := w.first, all
		if w.plan.Limit = sizes[min(try, len(sizes)-1)]; try == len(sizes) {
			names = all[:1]
		}
		for _, name := range names {
			r = r.WithNumber(name, int64(w.plan.Limit))
		}
		sized, _, err := w.probeRequest(ctx, r)
		switch grew := len(sized.rows) != len(first.rows); {
		case limited(err):
			return small, nil
		case err != nil && StatusOf(err)/100 != 5:
			return Sample{}, err
		case w.fits(sized, first) && (grew || len(names) == len(all)):
			s := w.describe(sized, assumed)
			if s.Plan.LimitParam = names[0]; len(names) > 1 || !grew {
				s.Plan.Limit, s.Plan.LimitParam = 0, ""
			}
			return s, nil
		}
	}
	return small, nil
}

// sampleSecond is for a first page with no sign of another. It asks for the second
// by every number at once.
func (w *walk) sampleSecond(ctx context.Context, first page) (Sample, error) {
	r := w.first
	for _, name := range w.numberParams(first) {
		r = r.WithNumber(name, w.secondNumber(first, name))
	}
	second, ok, err := w.probeRequest(ctx, r)
	alone := ok && second.shared(first) == len(second.rows) || notFound(w.rejection)
	if alone {
		w.plan.Paging, w.plan.Param = "", ""
	}
	s := w.describe(first, !alone)
	s.MayGrow = !alone && len(w.limitParams(first)) > 0
	return s, err
}

// describe returns the sample of a walk that starts with p.
func (w *walk) describe(p page, assumed bool) Sample {
	s := Sample{Plan: w.plan, Rows: len(p.rows), Total: p.Total(), Numbered: w.plan.Paging.Numbered(), Assumed: assumed}
	if assumed {
		s.Plan.Paging, s.Plan.Next, s.Plan.Param = w.Given.Paging, w.Given.Next, w.Given.Param
	}
	switch next, _ := w.spotAfter(p); {
	case s.Numbered && (p.markedLast() || s.Rows == 0), !s.Numbered && next == Spot{}:
		s.Total, s.Pages = int64(s.Rows), 1
	case s.Total > 0 && s.Rows > 0:
		s.Pages = (s.Total-1)/int64(s.Rows) + 1
	default:
		s.Pages = p.Pages(s.Rows)
	}
	return s
}
