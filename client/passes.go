package client

import (
	"math/bits"
	"sync/atomic"
)

// A passTable finds passes by the id of their key, without a lock. Changing it
// needs scheduler.mu.
//
// Among 100,000 keys most of a call's cost is waiting for memory. This table
// takes one trip there, where the standard maps take two or more. It can be so
// plain because an id is already a hash, and a cell is never emptied.
type passTable struct {
	cells atomic.Pointer[passCells]
	// used is at least the number of cells that have an id.
	used int
}

type passCells []struct {
	// id is set before pass, and never changes.
	id   uint64
	pass atomic.Pointer[pass]
}

func (t *passTable) init() { t.cells.Store(&passCells{{}}) }

func (t *passTable) find(id uint64) *pass {
	_, p := t.cells.Load().search(id)
	return p
}

func (t *passTable) add(id uint64, p *pass) {
	if 4*(t.used+1) > 3*len(*t.cells.Load()) { // A fuller table is slow to search.
		t.compact()
	}
	t.cells.Load().put(id, p)
	t.used++
}

// removed takes the place of a pass until the table is compacted. It is void.
var removed = new(pass)

func (t *passTable) remove(id uint64) { t.cells.Load().put(id, removed) }

// compact replaces the cells by twice as many as there are passes.
func (t *passTable) compact() {
	old := *t.cells.Load()
	t.used = 0
	for range old.all {
		t.used++
	}
	cells := make(passCells, 2*(t.used+1))
	for id, p := range old.all {
		cells.put(id, p)
	}
	t.cells.Store(&cells)
}

func (s passCells) all(yield func(uint64, *pass) bool) {
	for i := range s {
		if p := s[i].pass.Load(); p != nil && p != removed && !yield(s[i].id, p) {
			return
		}
	}
}

// search returns the cell that has id, or else the empty one where it belongs.
func (s passCells) search(id uint64) (i uint64, p *pass) {
	size := uint64(len(s))
	for i, _ = bits.Mul64(id, size); ; i = (i + 1) % size {
		if p = s[i].pass.Load(); p == nil || s[i].id == id {
			return i, p
		}
	}
}

func (s passCells) put(id uint64, p *pass) {
	i, was := s.search(id)
	if was == nil {
		s[i].id = id
	}
	s[i].pass.Store(p)
}
