package paging

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/pagelink"
)

const (
	hashSize = 8
	// overrule ends each complaint that the user may know to be groundless.
	overrule = "; if the server's signs mislead, -unchecked overrules them"
)

// slack is how far a good walk may be from a total: rows come and go while it
// runs, and some totals count rows that the key may not see.
func slack(total int64) int64 { return min(max(3, total/100), total/10) }

func hashes(rows []string) []byte {
	all := make([]byte, 0, hashSize*len(rows))
	for _, row := range rows {
		all = binary.BigEndian.AppendUint64(all, xxhash.Sum64String(row))
	}
	return all
}

// A rowSet holds rows by their hashes.
type rowSet map[uint64]bool

func setOf(hashes []byte) rowSet {
	set := make(rowSet, len(hashes)/hashSize)
	for ; len(hashes) >= hashSize; hashes = hashes[hashSize:] {
		set[binary.BigEndian.Uint64(hashes)] = true
	}
	return set
}

func (s rowSet) has(row string) bool { return s[xxhash.Sum64String(row)] }

// newRows returns the rows to write for p. Rows that are added during a walk push
// others on to the next page, and rows that are deleted pull others back to the
// one before. Only rows with an id are taken to be the same for being equal.
func (w *walk) newRows(ctx context.Context, p page) ([]string, error) {
	if len(w.at.Seen) == 0 {
		return p.rows, nil
	}
	seen, rows := setOf(w.at.Seen), p.rows
	if slices.ContainsFunc(rows, seen.has) {
		unseen := slices.DeleteFunc(slices.Clone(rows), seen.has)
		repeats := len(rows) - len(unseen)
		distinct := len(seen) == len(w.at.Seen)/hashSize && len(setOf(hashes(rows))) == len(rows)
		if w.at.Pages == 1 && distinct && 2*repeats > len(seen) && !w.Unchecked {
			return nil, misfit("%d of the second page's %d rows were in the first: %s", repeats, len(rows), w.suspects())
		}
		if idOf(rows[0]) != "" {
			rows = unseen
		}
	}
	// A total that rose by less than a page has shown as an overlap, if at all.
	moved := p.Total() - w.at.Latest
	if p.Total() == 0 || !w.at.hasTotal() || moved >= 0 && moved < int64(len(seen)) || !w.goesByNumber() {
		return rows, nil
	}
	missed, err := w.lookBack(ctx, seen)
	return append(slices.DeleteFunc(missed, setOf(hashes(p.rows)).has), rows...), err
}

// goesByNumber reports whether the position counts rows, and so moves with them.
func (w *walk) goesByNumber() bool {
	return w.plan.Paging.Numbered() || pagelink.Number(w.at.Next) > 0
}

// lookBack reads the latest page again, and returns the rows that are now after
// those that it had.
func (w *walk) lookBack(ctx context.Context, seen rowSet) ([]string, error) {
	back, err := w.fetch(ctx, w.request(w.at.Back))
	if err != nil {
		return nil, err
	}
	for i, row := range slices.Backward(back.rows) {
		if seen.has(row) {
			return back.rows[i+1:], nil
		}
	}
	if w.Unchecked {
		return nil, nil
	}
	return nil, fmt.Errorf("%w: over a page of rows were added or deleted behind the walk, so others would be missed or doubled", ErrMoved)
}

// suspects names the flags that are likely to be wrong.
func (w *walk) suspects() string {
	switch w.plan.Paging {
	case ByPage:
		return fmt.Sprintf("check -paging and -param, as %q may count rows (-paging offset)", w.plan.Param)
	case ByOffset:
		return fmt.Sprintf("check -paging and -param, as %q may count pages (-paging page)", w.plan.Param)
	case ByCursor:
		return "check -paging, -next and -param"
	}
	return "check -paging"
}

// onward returns where a numbered page links to, or "".
func (w *walk) onward(p page) string {
	if !w.plan.Paging.Numbered() {
		return ""
	}
	spot, _ := w.linkSpot(p, p.Link()) // a link that cannot be followed says nothing
	return spot.Next
}

// checkProgress holds at, which counts the rows of p, against what the server says.
func (w *walk) checkProgress(ctx context.Context, p page, at *Position, done bool) error {
	early := w.plan.Paging == ByLink && at.End.Early(p.url, p.links)
	truncated, _ := p.Truncated()
	most := max(at.Total, at.Latest)
	switch {
	case w.Unchecked:
		return nil
	case done && truncated.Value.Bool():
		return misfit("the last page has %s: true, so the server left rows out: ask for fewer at a time"+overrule, truncated.Path)
	case w.plan.Paging == OnePage:
		return checkAlone(p)
	case early:
		return fmt.Errorf(`the page has no next link, though the rel="last" page is further on%s`, overrule)
	case at.hasTotal() && p.Total() > 0 && at.Rows > most+max(most/10, int64(len(p.rows))):
		return misfit("the pages go on past the %d rows that the server announced: %s"+overrule, most, w.suspects())
	case done:
		return w.checkEnd(ctx, p, at)
	}
	return nil
}

// checkAlone returns an error if p says that it is not the only page.
func checkAlone(p page) error {
	if sign := cmp.Or(p.SignInTotal(), p.SignOfMore()); sign != "" && !p.last {
		return misfit("-paging none reads one page, but it has %s: leave out -paging, or add -unchecked to keep this page alone", sign)
	}
	return nil
}

// checkEnd returns an error if there is a sign that p is not the last page.
func (w *walk) checkEnd(ctx context.Context, p page, at *Position) error {
	if !w.plan.Paging.Numbered() && !p.last {
		sign, which := p.SignOfMore(), "last"
		if w.at.Started.IsZero() && !p.markedLast() {
			sign, which = cmp.Or(sign, p.SignOfMoreThanOne()), "first"
		}
		// With all the rows in, it is a server that always gives a next.
		if allIn := at.hasTotal() && at.Rows >= at.Latest; sign != "" && !allIn {
			return misfit("the %s page has %s, but it has %s: check -paging and -next"+overrule, which, w.lacks(), sign)
		}
	}
	if sign := w.signOfCap(p, at); sign != "" {
		advice := "if the server stops at that depth, export a part at a time"
		if w.Given.Paging != "" || w.Given.Param != "" {
			advice = w.suspects() + ", or " + advice
		}
		return misfit("the pages ended after %s: %s"+overrule, sign, advice)
	}
	if len(p.rows) > 0 || at.Onward == "" {
		return nil
	}
	// Many servers link onward from any full page, so only rows there are a sign.
	linked, err := w.fetch(ctx, w.request(Spot{Next: at.Onward}))
	if err != nil && !Rejected(err) {
		return err
	}
	if len(linked.rows) > 0 && !at.repeats(linked) {
		return misfit("%s=%d is empty, but the page before links to more rows: %s, or leave both out"+overrule, w.plan.Param, at.Number, w.suspects())
	}
	return nil
}

// signOfCap says how far a walk that ends with p got, if the server has shown that
// there is more. For an end by an error or a repeated page, p is zero.
func (w *walk) signOfCap(p page, at *Position) string {
	least, pages := min(at.Total, at.Latest), at.Pages+int64(min(len(p.rows), 1))
	more, flagged := p.More()
	switch midway := w.startsMidway(); {
	case at.Rows < least-slack(least) && !midway:
		return fmt.Sprintf("%d of the %d rows that the server announced", at.Rows, least)
	case at.hasTotal() && !midway:
	// Some servers count one page too many when the last is full.
	case pages+1 < at.AllPages-slack(at.AllPages) && !midway:
		return fmt.Sprintf("%d of the %d pages that the server announced", pages, at.AllPages)
	case len(p.rows) > 0 || p.last:
	// Some promise more after any full page, but then take it back in an empty one.
	case more.Value.Bool(), at.Promised && !flagged, at.Onward != "" && p.header == nil:
		return fmt.Sprintf("%d rows, though the last page said that more follow", at.Rows)
	}
	return ""
}

// startsMidway reports whether the user's own request passes over some rows.
func (w *walk) startsMidway() bool {
	if w.plan.Paging == ByCursor {
		return w.first.Get(w.plan.Param) != ""
	}
	return w.at.Origin > 1 || pagelink.Number(w.first.URL.RequestURI()) > 1 || slices.ContainsFunc(w.first.Names(), envelope.NamesCursor)
}
