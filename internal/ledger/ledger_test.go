package ledger_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

var noPreset ledger.Rules

func TestServerIsSlowToGiveItsFirstCount(t *testing.T) {
	s := play(t, noPreset)
	probe := s.send(items)
	s.held(items, quota.ReasonProbe, 1, 1)
	s.at(1).send(items) // Twice as many may be out each second.
	s.held(items, quota.ReasonProbe, 2, 2)
	s.at(1.5).reply(probe, left(99, 100, 60))
	for range 50 {
		s.send(items)
	}
}

func TestLongestOfTwoEmptyWindowsHoldsCalls(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(0, 10, 30).and("hour", 0, 100, 900))
	s.held(items, quota.ReasonWindow, 900, 901)
	s.at(901).send(items)
}

func TestCallsSlowDownNearZeroUnlessInAHurry(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(2, 100, 60))
	s.held(items, quota.ReasonPace, 0.1, 2)
	hurried := items
	hurried.Hurry = s.now
	s.send(hurried)
}

func TestBackgroundCallsLeaveAReserveThatShrinks(t *testing.T) {
	s, job := play(t, noPreset), items
	job.Background = true
	s.call(job, left(20, 100, 60))
	s.held(job, quota.ReasonReserve, 10, 15)
	s.call(items, left(19, 100, 60))
	s.at(20).send(job)
}

func TestCountHasRoomOnlyForSmallerCalls(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(30, 100, 60))
	s.held(items.costing(40), quota.ReasonWindow, 60, 61)
	s.send(items.costing(2))
}

func TestLostReplyMayHaveSpentTheNewWindow(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(0, 1, 10))
	s.at(12).call(items, lost)
	s.held(items, quota.ReasonWindow, 22, 23)
}

func TestManyLostRequestsMayNeverHaveArrived(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(3, 5, 3600))
	for range 3 {
		s.call(items, lost)
	}
	s.at(1).send(items) // One goes to see, rather than wait an hour on a guess.
}

func TestServerCountsEachRouteApart(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(99, 100, 60))
	s.call(search, left(0, 10, 60))
	s.held(search, quota.ReasonWindow, 60, 61)
	s.send(items)
}

func TestEmptyCountIsOnlyAGuessForANewRoute(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(0, 100, 60))
	s.call(search, uncounted)
	s.send(search)
	s.held(items, quota.ReasonWindow, 60, 61)

	s = play(t, ledger.Rules{Fixed: true}) // A preset vouches for one counter.
	s.call(items, left(0, 100, 60))
	s.held(search, quota.ReasonWindow, 60, 61)
}

func TestOneCountRollsOverBetweenTwoRoutes(t *testing.T) { // and looks like two counters
	s := play(t, noPreset)
	s.call(items, left(1, 2, 1))
	s.at(1).call(search, left(1, 2, 10))
	s.call(items, left(0, 2, 10))
	s.held(search, quota.ReasonWindow, 11, 12)
}

func TestQuotaIsToppedUpBeforeItsReset(t *testing.T) {
	s := play(t, ledger.Rules{Fixed: true})
	s.call(items, left(30, 100, 600))
	s.at(1).call(items, left(90, 100, 599))
	s.held(items.costing(50), quota.ReasonWindow, 600, 601) // One such reply may be a cache's.
	s.call(items, left(89, 100, 599))
	s.call(items, left(88, 100, 599))
	s.send(items.costing(50))
}

func TestResetOfAYearIsTestedHourly(t *testing.T) {
	const year = 365 * 24 * 3600
	s := play(t, noPreset)
	s.call(items, left(0, 100, year))
	s.at(3599).held(items, quota.ReasonWindow, year, year+1)
	s.at(3600).send(items)
}

func TestRefusalWithAnEmptyCountHoldsItsCounter(t *testing.T) {
	s := play(t, noPreset)
	s.call(search, left(50, 100, 60))
	s.at(1).call(items, left(0, 100, 59).refused(59))
	s.held(search, quota.ReasonRefused, 60, 61)
}

func TestRefusalOfTheLastWindowComesLate(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(1, 10, 10))
	slow := s.at(9).send(items)
	s.at(11.5).call(items, left(9, 10, 9))
	s.at(12).reply(slow, left(0, 10, 1).refused(1))
	s.at(12.1).call(items.costing(9), left(0, 10, 8))  // It neither empties this one,
	s.at(15).held(items, quota.ReasonWindow, 20, 21.5) // nor shortens it.
}

func TestFailureIsEnteredAfterLaterRequests(t *testing.T) {
	s := play(t, noPreset)
	s.books.Cap(ledger.Key, &quota.Budget{PerSecond: 1})
	first := s.send(items)
	s.at(1).send(items)
	s.at(0.1).reply(first, answer{status: http.StatusNotFound}) // as of when it came
	s.at(1.2).held(items, quota.ReasonBudget, 2, 2)
}

func TestClockIsSetBack(t *testing.T) {
	s := play(t, noPreset)
	s.at(7200).call(items, left(0, 100, 60))
	s.at(0).send(items) // and does not wait two hours
}

func TestLaneHoldsOnlyItsOwnCalls(t *testing.T) {
	s, export := play(t, ledger.Rules{Lanes: []traffic.LaneSize{{Name: "exports", Max: 1}}}), items.inLane("exports")
	first := s.send(export)
	s.held(export, quota.ReasonLane, 0, 0)
	s.send(items)
	s.reply(first, uncounted)
	s.send(export)
}

func TestPresetStatesLimitsThatNoHeaderShows(t *testing.T) {
	s := play(t, ledger.Rules{EachAccount: ledger.Rate{Calls: 2, Per: 10 * time.Second, AtOnce: 1}})
	s.call(items, uncounted)
	second := s.at(4).send(items)
	s.held(items, quota.ReasonPace, 0, 0)
	s.reply(second, uncounted)
	s.held(items, quota.ReasonPace, 10, 10)
}

func TestServerKeepsRejectingAToken(t *testing.T) {
	s, renewed := play(t, ledger.Rules{MaxUnauthorized: 2}), items
	renewed.Token++
	s.call(items, answer{status: http.StatusUnauthorized})
	s.call(items, answer{status: http.StatusUnauthorized})
	s.held(items, quota.ReasonUnauthorized, 60, 60)
	s.call(renewed, uncounted)
	s.at(60).send(items)
}

func TestStreamKeepsItsSlotAndItsEstimateUntilItEnds(t *testing.T) {
	s := play(t, noPreset)
	s.books.Cap(ledger.Key, &quota.Budget{MaxConcurrent: 1, Streams: true, Cost: quota.Caps{PerHour: 100}})
	stream := s.send(items.costing(80))
	s.reply(stream, uncounted)
	s.held(items, quota.ReasonBudget, 0, 0)
	s.books.Finish(s.now, &stream.Request, &stream.ticket, 30)
	s.held(items.costing(71), quota.ReasonBudget, 3600, 3600)
	s.send(items.costing(70))
}

func TestProcessDiesWithASlot(t *testing.T) {
	s, theirs, ours := play(t, noPreset), items, items
	theirs.Owner, ours.Owner = 1, 2
	s.books.Cap(ledger.Key, &quota.Budget{MaxConcurrent: 1})
	s.ledger().Renew(s.now, theirs.Owner)
	s.send(theirs)
	s.at(roster.Lease.Seconds()).ledger().Renew(s.now, ours.Owner)
	s.held(ours, quota.ReasonBudget, 0, 0)
	s.at(roster.Lease.Seconds()+1).ledger().Renew(s.now, ours.Owner)
	s.send(ours)
}

func TestStoreComesBackEmpty(t *testing.T) {
	own, stored := play(t, noPreset), play(t, noPreset)
	own.books.Cap(ledger.Key, &quota.Budget{PerHour: 2})
	stored.books.Cap(ledger.Key, &quota.Budget{PerHour: 2})
	own.ledger().Renew(noon, 0)
	own.at(1).call(items, left(0, 100, 60))
	stored.at(2).ledger().Merge(stored.now, own.ledger(), 0)
	stored.held(items, quota.ReasonWindow, 61, 62)
	stored.at(62).call(items, left(99, 100, 60))
	stored.held(items, quota.ReasonBudget, 3600, 3600)
}

func TestRefusalOfTheLastWindowComesWhenThisOneIsEmpty(t *testing.T) {
	s := play(t, noPreset)
	s.call(items, left(1, 2, 60))
	slow := s.at(59).send(items)
	s.at(61.5).call(items, left(0, 2, 59)) // Another program has had the rest.
	s.at(62).reply(slow, left(0, 2, 1).refused(1))
	s.at(65).held(items, quota.ReasonWindow, 120, 121.5)
}
