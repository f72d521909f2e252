package quotatest

import (
	"context"

	"github.com/headroom/headroom/internal/storecheck"
	"github.com/headroom/headroom/quota"
)

// TestStore checks that an implementation keeps the contract of [quota.Store],
// and returns an error that names each rule that it breaks.
//
// It calls open several times. Each call should return a new handle on the
// same storage, as a separate process would have. The storage need not be
// empty: the checks write under random hosts, and what they write expires
// within five minutes. They run in real time and take about a second.
func TestStore(ctx context.Context, open func() (quota.Store, error)) error {
	return storecheck.Run(ctx, open)
}
