package client

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/headroom/headroom/internal/ledger"
)

// A hold is a slot in a lane that is kept beyond one request.
type hold struct {
	account  *record
	lane     string
	released atomic.Bool
	outer    *hold
}

// Hold takes a slot in a lane for work that outlives its request, such as a
// report that is started by one call and polled by others. It waits as req
// would, but does not send it: req only says which host and key the slot is for.
//
// Calls under the returned context use that slot, though another Hold takes its
// own. Call release when the work is done; calling it again does nothing.
func (t *Transport) Hold(req *http.Request, lane string) (ctx context.Context, release func(), err error) {
	if lane == "" {
		return nil, nil, errors.New("headroom: Hold needs the name of a lane")
	}
	c := &call{Transport: t, req: req.WithContext(WithLane(req.Context(), lane))}
	if err := c.identify(); err != nil {
		return nil, nil, err
	}
	c.request.SlotOnly = true
	if err := c.admit(); err != nil {
		return nil, nil, err
	}
	h := &hold{account: c.key.records[ledger.Account], lane: lane, outer: c.options.hold}
	release = func() {
		if !h.released.Swap(true) {
			t.scheduler.settle(context.Background(), &c.attempt, t.scheduler.noResponse(), &c.aftermath)
		}
	}
	return with(req.Context(), func(o *options) { o.hold = h }), release, nil
}

// laneOn returns the lane in which a request on the account has a slot, or "".
// If it asks for a lane, no other will do.
func (h *hold) laneOn(account *record, asked string) string {
	for ; h != nil; h = h.outer {
		if h.account == account && !h.released.Load() && (asked == "" || asked == h.lane) {
			return h.lane
		}
	}
	return ""
}
