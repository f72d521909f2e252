package client

// A waiterHeap holds waiters in order of arrival (which is 0) or by due time (1).
type waiterHeap struct {
	waiters []*waiter
	which   int
}

func (h *waiterHeap) Len() int { return len(h.waiters) }

func (h *waiterHeap) Less(i, j int) bool {
	a, b := h.waiters[i], h.waiters[j]
	if h.which == 0 {
		return a.order < b.order
	}
	return a.due < b.due
}

func (h *waiterHeap) Swap(i, j int) {
	ws := h.waiters
	ws[i], ws[j] = ws[j], ws[i]
	ws[i].index[h.which], ws[j].index[h.which] = i, j
}

func (h *waiterHeap) Push(x any) {
	w := x.(*waiter)
	w.index[h.which] = len(h.waiters)
	h.waiters = append(h.waiters, w)
}

func (h *waiterHeap) Pop() any {
	last := len(h.waiters) - 1
	h.waiters[last], h.waiters = nil, h.waiters[:last]
	return nil
}
