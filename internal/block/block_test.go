package block_test

import (
	"math"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

func TestServerRefusesOnePath(t *testing.T) {
	s := play(t)
	s.call("/items/1", refused(30))
	s.at(1).call("/items/2", served)
	s.held("/items/1", 30, 31)
	s.at(31).call("/items/1", served)
	for range 50 { // One refusal teaches no pace.
		s.send("/items/1")
	}
}

func TestWholeKeySitsOutABriefWait(t *testing.T) {
	s := play(t)
	s.call("/items", refused(1))
	s.held("/users", 1, 2)
}

func TestServerRefusesARoute(t *testing.T) {
	s := play(t)
	s.call("/items/1", refused(60))
	s.call("/items/2", refused(60))
	s.call("/items/3", refused(60)) // It goes to check the reach, which is a guess.
	s.held("/items/4", 60, 61)
	s.send("/users")
}

func TestServerRefusesTheWholeKey(t *testing.T) {
	s := play(t)
	s.call("/items", refused(60))
	s.call("/users", refused(60))
	s.call("/teams", refused(60))
	s.held("/files", 60, 61)
}

func TestTwoPathsAreRefusedByChance(t *testing.T) {
	s := play(t)
	s.call("/items", refused(60))
	s.call("/users", refused(60))
	s.at(1).call("/teams", served)
	s.send("/files")
	s.send("/teams")
	s.held("/items", 60, 61)
	s.held("/users", 60, 61)
}

func TestServerSaysHowFarARefusalReaches(t *testing.T) {
	s, global := play(t), refused(60)
	global.Reach = quota.ReachKey
	s.call("/items", global)
	s.at(30).held("/users", 60, 61)
}

func TestServerNamesNoWait(t *testing.T) {
	s := play(t)
	s.call("/items", refusedBare)
	s.held("/items", 0.25, 1)
	trial := s.at(1).send("/items")
	s.held("/items", 1.1, 2) // One call goes to see, and the rest await its verdict.
	trial(refusedBare)
	s.held("/items", 1.75, 3)
	if _, refusals := s.drive(600, func(time.Duration) quota.Report { return refusedBare }); refusals < 3 || refusals > 50 {
		t.Errorf("a ban of ten minutes was tried %d times", refusals)
	}
}

func TestRetryLetsAnotherCallTestAGuess(t *testing.T) {
	s := play(t)
	retry := s.request("/items")
	retry.WasRefused = true
	s.call("/items", refusedBare)
	before := s.at(1).check(retry)
	s.call("/items", served)
	beside := s.check(retry)
	if after := s.at(1.25).check(retry); !before.Applies() || !beside.Applies() || after.Applies() {
		t.Errorf("the retry has %+v before a call is served, %+v just then, and %+v after", before, beside, after)
	}
}

func TestLongWaitThatNothingBearsOutIsTestedHourly(t *testing.T) {
	s := play(t)
	s.call("/items", refused(20000))
	s.at(3599).held("/items", 20000, 20001)
	s.at(3600).call("/items", served)
	s.send("/items")
}

func TestServerRefusesTheKeyUntilMidnight(t *testing.T) {
	const midnight = 12 * 3600
	s := play(t)
	s.call("/items", refused(midnight))
	s.call("/users", refused(midnight))
	s.at(7200).held("/teams", midnight, midnight+1) // It is a daily limit, and needs no test.
}

func TestServerRefusesOneCallTooManyAtOnce(t *testing.T) {
	s, crowded := play(t), refused(1)
	crowded.Crowded = true
	first, second := s.send("/items"), s.send("/items")
	s.call("/items", crowded)
	first(served)
	second(served)
	s.at(2).call("/items", served)
	s.send("/items")
	s.send("/items")
	if wait := s.check(s.request("/items")); wait.Window != traffic.Concurrent || wait.Firm {
		t.Errorf("a third call has %+v, want it to wait for a slot", wait)
	}
}

func TestServerRefusesEveryAccountOfAnAddress(t *testing.T) {
	address := new(block.Address)
	account := func(id uint32) *trace {
		s := play(t)
		s.address, s.account = address, id
		return s
	}
	for id := range uint32(4) {
		account(id).call("/items", refused(30))
	}
	account(4).held("/users", 30, 31)
}

func TestPresetLimitsTheAddress(t *testing.T) {
	s := play(t)
	s.address, s.rules = new(block.Address), traffic.Rules{PerSecond: 5, Burst: 10}
	if passed, _ := s.drive(10, unlimited); passed < 50 || passed > 60 {
		t.Errorf("%d calls went in ten seconds", passed)
	}
}

func unlimited(time.Duration) quota.Report { return served }

// hiddenWindow is a fixed window that shows only in Retry-After.
func hiddenWindow(limit int, length time.Duration) func(time.Duration) quota.Report {
	used := map[time.Duration]int{}
	return func(now time.Duration) quota.Report {
		if used[now/length]++; used[now/length] <= limit {
			return served
		}
		return refused(math.Ceil((length - now%length).Seconds()))
	}
}

func TestServerHidesAMinutesLimitAndThenRaisesIt(t *testing.T) {
	s := play(t) // With no pace, each of the 200 windows would end in a refusal.
	if passed, refusals := s.drive(200*60, hiddenWindow(5, time.Minute)); passed < 750 || refusals > 100 {
		t.Errorf("%d of 1000 were served, and %d refused", passed, refusals)
	}
	if passed, _ := s.drive(400*60, hiddenWindow(20, time.Minute)); passed < 2000 {
		t.Errorf("%d of 4000 were served", passed)
	}
}

func TestServerHidesASecondsLimitAndThenLiftsIt(t *testing.T) {
	s := play(t)
	if _, refusals := s.drive(60, hiddenWindow(5, time.Second)); refusals > 20 {
		t.Errorf("%d of 60 windows ended in a refusal", refusals)
	}
	if passed, _ := s.drive(180, unlimited); passed < 2400 {
		t.Errorf("%d calls went in the two minutes after", passed)
	}
}

func TestWidenedReachIsCheckedAfresh(t *testing.T) {
	s := play(t)
	s.call("/items/1", refused(1800))
	s.call("/items/2", refused(1800))
	s.call("/items/3", refused(1800))
	s.at(20).call("/items/4", refused(1780))
	s.call("/users", refused(30))
	s.at(900).send("/teams")
}

func TestBanOfTheKeyIsOutlastedThoughItFirstSeemedNarrow(t *testing.T) {
	s := play(t)
	s.call("/items", refusedBare)
	s.at(0.1).call("/users", served)
	s.at(0.2).call("/users", refusedBare)
	if _, refusals := s.drive(600, func(time.Duration) quota.Report { return refusedBare }); refusals > 12 {
		t.Errorf("%d requests renewed the ban in ten minutes", refusals)
	}
}

func TestServerRaisesItsSecond(t *testing.T) {
	s := play(t)
	before, _ := s.drive(200, hiddenWindow(5, time.Second))
	if after, _ := s.drive(400, hiddenWindow(20, time.Second)); before < 750 || after < 2000 {
		t.Errorf("%d of 1000 were served, and then %d of 4000", before, after)
	}
}

func TestMinuteSlidesAndItsQuotaTricklesBack(t *testing.T) {
	s := play(t)
	serveThenRefuseThree := func(n int) {
		for range n {
			s.call("/items", served)
		}
		for _, reply := range []func(quota.Report){s.send("/items"), s.send("/items"), s.send("/items")} {
			reply(refusedBare)
		}
	}
	serveThenRefuseThree(40)
	s.at(31).call("/items", refusedBare)
	s.at(63).call("/items", served)
	s.at(63.01)
	serveThenRefuseThree(4)
	retry := s.request("/items")
	retry.WasRefused = true
	if wait := s.at(70).check(retry); wait.Applies() {
		t.Errorf("a retry waits until %v, as if for another minute", wait.Until.Sub(noon))
	}
}
