package record_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/record"
	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

// The samples in testdata stand for what users have stored, and never change.

// noon is when the samples' times begin.
const noon ledger.Time = 1798891200 * ledger.Time(time.Second)

func at(seconds int) ledger.Time { return noon.Add(time.Duration(seconds) * time.Second) }

// The sample has each field of version 1, with a value of its own.
func TestVersion1OpensWhole(t *testing.T) {
	l := decode(t, sample(t, "v1.json"))
	t.Run("spending", func(t *testing.T) {
		expectSame(t, l.Tally, &budget.Tally{Next: at(129), KeepSlots: at(130), Periods: []budget.Period{
			{Cap: 0, End: at(110), Used: 111 + 112, Restored: 113}, {Cap: 1, End: at(115), Used: 116 + 117, Restored: 118},
			{Cap: 2, End: at(120), Used: 121 + 122, Restored: 123}, {Cap: 3, End: at(125), Used: 126 + 127, Restored: 128},
		}})
	})
	t.Run("counts", func(t *testing.T) {
		c := l.Counters[0]
		w := &c.Windows[0]
		expectSame(t, []string{c.Name, w.Name}, []string{"search", "search"})
		expectSame(t, []int{len(l.Counters), len(c.Windows), w.Limit, w.Left, w.Doubt}, []int{1, 1, 18, 19, 21})
		expectSame(t, []ledger.Time{w.At, w.Reset.Lo, w.Reset.Hi, c.DoneAt, c.SentAt}, []ledger.Time{at(20), at(27), at(28), at(54), at(55)})
		expectSame(t, l.Routes, ledger.Routes{2166136261: {Counter: "search", Run: 3}})
		if w.Scale == nil {
			t.Error("a window of tokens was opened as one of requests")
		}
	})
	t.Run("blocks", func(t *testing.T) {
		key, route := l.Blocks[0], l.Blocks[1]
		expectSame(t, key.Target, block.Target{Reach: quota.ReachKey, OnCounter: true, Counter: "search"})
		expectSame(t, route.Target, block.Target{Reach: quota.ReachRoute, ID: 102})
		expectSame(t, []ledger.Time{key.Until, key.RetryAt, route.Until}, []ledger.Time{at(74), at(75), at(105)})
		expectSame(t, key.Window, "search")
		expectSame(t, key.Counted, true)
		expectSame(t, route.Pace.Cap.AtOnce, 103)
	})
	t.Run("lanes and slots", func(t *testing.T) {
		expectSame(t, l.Lanes, []ledger.Lane{{Name: "search", InUse: 10, Routes: []uint32{102}, JoinedAt: at(104)}})
		expectSame(t, l.Fleet, &roster.Roster{
			Born: at(133),
			Members: []roster.Member{
				{Owner: 136, At: at(137)}, {Owner: 5, Holdings: []roster.Holding{{Kind: roster.HoldsLane, Name: "search", N: 10}}},
			},
			Turns: []roster.Turn{{Owner: 140, Lane: "search", Background: true, Since: at(143), Until: at(144)}},
		})
	})
	t.Run("stored again", func(t *testing.T) { expectSame(t, decode(t, record.Encode(l)), l) })
}

func TestVersion1OpensWithMostFieldsLeftOut(t *testing.T) {
	expectSame(t, decode(t, sample(t, "v1-ordinary.json")).Balances(noon), []ledger.Balance{
		{Limit: quota.Count{N: 3000, Known: true}, Remaining: quota.Count{N: 1200, Known: true}},
	})
}

// The sample's revision is 0, which no release has, so only its facts are read.
func TestVersion2OpensWhole(t *testing.T) {
	data := sample(t, "v2.json")
	expectSame(t, decode(t, data), version2())
	expectSame(t, open(t, record.Encode(version2())).Facts, open(t, data).Facts)
}

// version2 returns the facts of v2.json, and the totals that follow from its holdings.
func version2() *ledger.Ledger {
	flying := ledger.Cost{Calls: 3, Exact: 40, Input: 500, Output: 6000}
	return &ledger.Ledger{
		Out: 3,
		Tally: &budget.Tally{SpentAt: at(-1), Next: at(2), KeepSlots: at(300), Running: 4, Estimates: &budget.Estimates{Pending: 700}, Periods: []budget.Period{
			{Cap: 2, End: at(43200), Used: 61, Restored: 7}, {Cap: 4, End: at(60), Used: 900, Returned: 250, Owed: -8},
		}},
		Fleet: &roster.Roster{
			Born: at(-900),
			Members: []roster.Member{
				{Owner: 1<<64 - 2, At: at(-3), Calls: 50, Cost: 800, Holdings: []roster.Holding{
					{Kind: roster.HoldsCounter, Name: "chat", N: 3, Cost: flying}, {Kind: roster.HoldsLane, Name: "reports", N: 2},
				}},
				{Owner: 77, At: at(-4), Calls: 11, Cost: 100, Holdings: []roster.Holding{
					{Kind: roster.HoldsBudget, N: 4, Cost: ledger.Cost{Exact: 700}}, {Kind: roster.HoldsLane, Name: "reports", N: 1},
				}},
			},
			Turns: []roster.Turn{{Owner: 77, Lane: "reports", Background: true, Since: at(-5), Until: at(3)}},
		},
		Counters: []*ledger.Counter{{
			Name: "chat", SentAt: at(-6), DoneAt: at(-7), Out: 3, Flying: flying, Ended: ledger.Cost{Calls: 58, Exact: 9, Input: 810, Output: 7200},
			Windows: []window.Window{
				{Name: "requests", Limit: 60, Left: 12, Doubt: 1, At: at(-8), Reset: window.Reset{Lo: at(20), Hi: at(21)}},
				{Name: "output", Limit: 90000, Left: 81000, At: at(-9), Scale: &window.Scale{Meter: window.Output}},
			},
		}},
		// No two flags are set in the same blocks.
		Blocks: block.Blocks{
			{
				Target: block.Target{Reach: quota.ReachKey, OnCounter: true, Counter: "chat"}, Window: "day",
				Closed: true, Counted: true, Sure: true, Until: at(30), RetryAt: at(31), TestedAt: at(-10),
			},
			{Target: block.Target{Reach: quota.ReachRoute, ID: 1<<32 - 3}, Bare: true, Closed: true, Down: true, Sure: true, Until: at(32)},
			{Target: block.Target{Reach: quota.ReachPath, ID: 13}, Stated: true, Counted: true, Down: true, Sure: true, Until: at(33)},
		},
		Lanes:  []ledger.Lane{{Name: "reports", InUse: 3, Routes: []uint32{14, 1<<32 - 3}, JoinedAt: at(-11)}},
		Routes: ledger.Routes{15: {Counter: "chat", Run: 2}, 16: {Counter: "search"}},
	}
}
