package quota_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/headroom/headroom/quota"
)

func ExampleReport_Read() {
	header := http.Header{}
	header.Set("X-RateLimit-Limit", "60")
	header.Set("X-RateLimit-Remaining", "41")
	header.Set("X-RateLimit-Reset", "17")
	header.Set("X-RateLimit-Daily-Limit", "4000")
	header.Set("X-RateLimit-Daily-Remaining", "3")
	arrived := time.Date(2027, time.January, 2, 21, 30, 0, 0, time.UTC)

	var report quota.Report
	report.Read(http.StatusOK, header, arrived)
	for _, w := range report.Windows {
		fmt.Printf("%q: %d of %d left, reset in %v\n", w.Name, w.Remaining.N, w.Limit.N, w.Reset.In)
	}
	// Output:
	// "": 41 of 60 left, reset in 17s
	// "day": 3 of 4000 left, reset in 2h30m0s
}
