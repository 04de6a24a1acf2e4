package mapping

// header returns the invalidation without its work.
func (inv Invalidation) header() Invalidation {
	return Invalidation{Rule: inv.Rule, Cache: inv.Cache, Secret: inv.Secret, Final: inv.Final}
}

// Split cuts an invalidation into pieces of at most maxItems items whose JSON
// takes at most maxBytes. An item that is larger than that gets a piece of its
// own. Publishes come last, so they follow their deletes if the pieces run in order.
func (inv Invalidation) Split(maxBytes, maxItems int) []Invalidation {
	const (
		headerFrame = len(`{"rule":,"cache":,"secret":true,"keys":[],"ops":[],"sweeps":[]}`)
		opFrame     = len(`{"form":"publish","key":,"arg":},`)
	)
	room := maxBytes - headerFrame - blob(inv.Rule).storedSize() - blob(inv.Cache).storedSize()

	var pieces []Invalidation
	var keys []string
	piece, items, used := inv.header(), 0, 0
	flush := func() {
		piece.Keys = KeysOf(keys...)
		pieces = append(pieces, piece)
		piece, keys, items, used = inv.header(), keys[:0], 0, 0
	}
	reserve := func(size int) {
		if items > 0 && (items >= maxItems || used+size > room) {
			flush()
		}
		items, used = items+1, used+size
	}

	for key := range inv.Keys.All() {
		reserve(blob(key).storedSize() + 1)
		keys = append(keys, key)
	}
	for _, publishes := range []bool{false, true} {
		for _, op := range inv.Ops {
			if (op.Form == Publish) == publishes {
				reserve(opFrame + blob(op.Key).storedSize() + blob(op.Arg).storedSize())
				piece.Ops = append(piece.Ops, op)
			}
		}
		for _, sweep := range inv.Sweeps {
			if (sweep.Form == Publish) == publishes {
				stored, _ := sweep.MarshalJSON() // strings and numbers always encode
				reserve(len(stored) + 1)
				piece.Sweeps = append(piece.Sweeps, sweep)
			}
		}
	}
	if items > 0 {
		flush()
	}
	return pieces
}

// Merge returns one invalidation for each Rule, Cache, Secret and Final, in the
// order of their first appearance, without repeats. Empty ones are dropped.
func Merge(invs []Invalidation) []Invalidation {
	type identity struct {
		rule, cache   string
		secret, final bool
	}
	var order []identity
	groups := map[identity][]Invalidation{}
	for _, inv := range invs {
		if inv.Len() == 0 {
			continue
		}
		id := identity{inv.Rule, inv.Cache, inv.Secret, inv.Final}
		if groups[id] == nil {
			order = append(order, id)
		}
		groups[id] = append(groups[id], inv)
	}

	var merged []Invalidation
	var c collector
	for _, id := range order {
		for _, inv := range groups[id] {
			for key := range inv.Keys.All() {
				c.keys.commit(append(c.keys.packed, key...))
			}
			for _, op := range inv.Ops {
				addOp(&c, op.Form, op.Key, op.Arg)
			}
			for _, sweep := range inv.Sweeps {
				c.addSweep(sweep)
			}
		}
		merged = append(merged, c.take(groups[id][0].header()))
	}
	return merged
}
