package ledger

// silentRun is how many replies in a row must come without a count before their
// routes are taken to be uncounted.
const silentRun = 16

// Silence notices replies that carry no count, because a cache served them or
// the limiter is down. The last count stays true for other routes, but it stops
// slowing those that it evidently does not govern, provided that a short window
// would keep the cost of a wrong guess low.
type Silence struct {
	Run uint32 `json:"run,omitzero"`
	// Routes is a Bloom filter of the routes in the run.
	Routes uint32 `json:"routes,omitzero"`
}

func routeBit(r Route) uint32 { return 1 << (r.Exact % 31) }

func (s *Silence) covers(r Route) bool { return s.Run >= silentRun && s.Routes&routeBit(r) != 0 }

func (s *Silence) note(r Route) {
	s.Run, s.Routes = min(s.Run+1, silentRun), s.Routes|routeBit(r)
}

// take ends the run when a request goes that may well be counted.
func (s *Silence) take(r Route) {
	if s.Routes&routeBit(r) == 0 {
		s.Run = 0
	}
}
