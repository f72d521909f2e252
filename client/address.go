package client

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// burstSlack is the time's worth of a provider's burst that is left unused,
// because the network bunches up requests that were sent evenly.
const burstSlack = 500 * time.Millisecond

// An addressLimit is a provider's limit on our address. A nil one holds nothing.
type addressLimit struct {
	limiter *rate.Limiter
	// promised is how many requests are let through but not yet told. A token is
	// taken only at the moment of sending, since it cannot be given back.
	promised int
}

func newAddressLimit(p *Provider) *addressLimit {
	if p.PerSecond == 0 {
		return nil
	}
	slack := int(math.Min(float64(p.Burst/2), math.Ceil(p.PerSecond*burstSlack.Seconds())))
	return &addressLimit{limiter: rate.NewLimiter(rate.Limit(p.PerSecond), max(1, p.Burst-slack))}
}

// check merges into wait the time until there is a token.
func (a *addressLimit) check(now ledger.Time, wait *ledger.Wait) {
	if a == nil {
		return
	}
	if short := float64(a.promised+1) - a.limiter.TokensAt(now.Std()); short > 0 {
		wait.Merge(ledger.Wait{
			Reason: quota.ReasonPace, Window: ledger.PerSecond, Scope: ledger.Host,
			Until: now.Add(a.timeFor(short) + 1), Firm: true, Drain: ledger.Drain{Batch: 1, Every: a.timeFor(1)},
		})
	}
}

func (a *addressLimit) timeFor(tokens float64) time.Duration {
	return time.Duration(min(tokens/float64(a.limiter.Limit()), foreverWait.Seconds()) * float64(time.Second))
}

func (a *addressLimit) promise(n int) {
	if a != nil {
		a.promised += n
	}
}

// take keeps a promise.
func (a *addressLimit) take(now ledger.Time) {
	if a != nil {
		a.promised--
		a.limiter.ReserveN(now.Std(), 1)
	}
}
