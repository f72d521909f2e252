package client

import (
	"math/bits"
	"sync/atomic"
)

// A passTable finds passes by the id of their key, without a lock. Changing it
// needs scheduler.mu.
//
// Among 100,000 keys most of a call's cost is waiting for memory. This table
// takes one trip there, where a map takes two and a sync.Map four. It can be so
// plain because an id is already a hash, and slots are only ever filled.
type passTable struct {
	slots atomic.Pointer[passSlots]
	used  int
}

type passSlots []struct {
	// id is set before pass, and neither changes.
	id   uint64
	pass atomic.Pointer[pass]
}

func (t *passTable) init() { t.slots.Store(&passSlots{{}}) }

func (t *passTable) find(id uint64) *pass {
	_, p := t.slots.Load().search(id)
	return p
}

// add lists the pass of an id that has none.
func (t *passTable) add(id uint64, p *pass) {
	if 4*(t.used+1) > 3*len(*t.slots.Load()) { // A fuller table is slow to search.
		t.rebuild(func(uint64) bool { return true })
	}
	t.slots.Load().put(id, p)
	t.used++
}

// rebuild replaces the slots by new ones, at most half full, with the ids to keep.
func (t *passTable) rebuild(keep func(id uint64) bool) {
	old := *t.slots.Load()
	var kept []int
	for i := range old {
		if old[i].pass.Load() != nil && keep(old[i].id) {
			kept = append(kept, i)
		}
	}
	slots := make(passSlots, 2*(len(kept)+1))
	for _, i := range kept {
		slots.put(old[i].id, old[i].pass.Load())
	}
	t.used = len(kept)
	t.slots.Store(&slots)
}

// search returns the slot that has id, or else the empty one where it belongs.
func (s passSlots) search(id uint64) (i uint64, p *pass) {
	size := uint64(len(s))
	for i, _ = bits.Mul64(id, size); ; i = (i + 1) % size {
		if p = s[i].pass.Load(); p == nil || s[i].id == id {
			return i, p
		}
	}
}

func (s passSlots) put(id uint64, p *pass) {
	i, _ := s.search(id)
	s[i].id = id
	s[i].pass.Store(p)
}
