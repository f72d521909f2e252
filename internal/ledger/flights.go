package ledger

// An Owner identifies a process among those that share a store.
type Owner uint64

// A use is what a request in flight occupies.
type use struct {
	Owner    Owner  `json:"owner,omitzero"`
	Counter  string `json:"counter,omitzero"`
	Lane     string `json:"lane,omitzero"`
	Route    uint32 `json:"route,omitzero"`
	SlotOnly bool   `json:"slot_only,omitzero"`
}

// A Flight is a number of like requests that await their replies.
type Flight struct {
	use
	N int `json:"n"`
}

// Flights are all the requests that await replies. Every count of requests in
// flight, for a counter, a lane or a budget, is read from this one list.
type Flights []Flight

// add enters n more requests, or with a negative n, takes some out.
func (fs *Flights) add(u use, n int) {
	for i := range *fs {
		if f := &(*fs)[i]; f.use == u {
			if f.N += n; f.N <= 0 {
				last := len(*fs) - 1
				*f, *fs = (*fs)[last], (*fs)[:last]
			}
			return
		}
	}
	if n > 0 {
		*fs = append(*fs, Flight{u, n})
	}
}

func (fs Flights) count(match func(*Flight) bool) (n int) {
	for i := range fs {
		if match(&fs[i]) {
			n += fs[i].N
		}
	}
	return n
}

// on counts the requests that may draw on a counter: its own, and those whose
// counter is not yet known.
func (fs Flights) on(counter string) int {
	return fs.count(func(f *Flight) bool { return !f.SlotOnly && (f.Counter == counter || f.Counter == unmapped) })
}

// Of counts the requests and held slots of one process.
func (fs Flights) Of(owner Owner) int {
	return fs.count(func(f *Flight) bool { return f.Owner == owner })
}
