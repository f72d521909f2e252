package quotatest_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/quota/quotatest"
)

func TestInvalidConfigNamesTheField(t *testing.T) {
	for want, config := range map[string]quotatest.Config{
		"Limit must not be negative": {Limit: -1},
		"Limit must not refill":      {Limit: 2, Window: 1, Algorithm: quotatest.TokenBucket},
		"Window":                     {Window: -1},
		"Algorithm":                  {Algorithm: 99},
		"PerSecond":                  {PerSecond: math.NaN()},
		"Burst":                      {Burst: -1},
		"Headers":                    {Headers: -1},
		"RetryAfter":                 {RetryAfter: 99},
		"Latency":                    {Latency: -1},
		"Jitter":                     {Jitter: -1},
		"Faults.Errors":              {Faults: quotatest.Faults{Errors: math.NaN()}},
		"Faults.Drops":               {Faults: quotatest.Faults{Drops: -0.1}},
		"Faults must add":            {Faults: quotatest.Faults{Errors: 0.6, Drops: 0.6}},
		"Cache.TTL":                  {Cache: quotatest.Cache{Match: under("/")}},
		"Cache.Match":                {Cache: quotatest.Cache{TTL: time.Second}},
		"Reports.Max":                {Reports: quotatest.Reports{Max: -1}},
		"Reports.Duration":           {Reports: quotatest.Reports{Match: under("/"), Duration: -1}},
		"Reports.Match":              {Reports: quotatest.Reports{Duration: time.Second}},
	} {
		t.Run(want, func(t *testing.T) {
			err := config.Validate()
			if err == nil || !strings.HasPrefix(err.Error(), "quotatest: Config."+want) {
				t.Fatalf("Validate() = %v", err)
			}
			defer func() { equal(t, "panic", fmt.Sprint(recover()), err.Error()) }()
			quotatest.Lumirank(config)
		})
	}
}

func TestSpendRejectsNegative(t *testing.T) {
	defer func() { equal(t, "panic", fmt.Sprint(recover()), "quotatest: cannot Spend -1 requests") }()
	quotatest.New(quotatest.Config{}).Spend("a", -1)
}
