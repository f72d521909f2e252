package roster_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
)

const us, them traffic.Owner = 1, 2

var noon = window.At(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))

func both() *roster.Roster {
	r := new(roster.Roster)
	r.Renew(noon, us)
	r.Renew(noon, them)
	return r
}

func TestProcessDiesWithARequestInFlight(t *testing.T) {
	r, slot := both(), roster.Holding{Kind: roster.HoldsLane, Name: "reports", N: 1}
	r.Member(them).Hold(slot)
	if lost := r.Expire(noon.Add(roster.Lease), us); len(lost) != 0 {
		t.Errorf("%v was lost within its lease", lost)
	}
	if lost := r.Expire(noon.Add(roster.Lease+1), us); len(lost) != 1 || lost[0] != slot || r.Holds(them) {
		t.Errorf("after its lease %v was lost, want its slot", lost)
	}
	if r.Renew(noon.Add(roster.Membership+1), us); r.IsShared() {
		t.Error("it is still a member")
	}
}

func TestSlotGoesToTheProcessThatHasWaitedLonger(t *testing.T) {
	r, now := both(), noon.Add(time.Second)
	theirs, ours := &traffic.Request{Owner: them, Since: noon}, &traffic.Request{Owner: us, Since: now}
	r.Free(noon, theirs, "reports", 0)
	if free := r.Free(now, ours, "reports", 1); free != 0 {
		t.Errorf("%d slots are free for the later one", free)
	}
	if free := r.Free(now, theirs, "reports", 1); free != 1 {
		t.Errorf("%d slots are free for the earlier one", free)
	}
	if r.EndTurn(theirs, "reports"); r.Free(now, ours, "reports", 1) != 1 {
		t.Error("the next slot is not free for the later one")
	}
}
