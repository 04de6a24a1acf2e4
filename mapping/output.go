package mapping

import "invalidator/canal/rows"

// Output is what a run of changes asks for. It shares no memory with them.
type Output struct {
	// Invalidations holds at most one for each rule, and none that is empty.
	Invalidations []Invalidation
	Lookups       []Lookup
	Owed          []Owed
}

// Add takes in what a lookup gave.
func (o *Output) Add(found Output) {
	o.Invalidations, o.Owed = append(o.Invalidations, found.Invalidations...), append(o.Owed, found.Owed...)
}

// Owed is a sweep that its rule does not allow to run unasked.
type Owed struct {
	Rule  string
	Sweep Sweep
}

// emitter gathers what one rule renders.
type emitter struct {
	rule       *Rule
	work, owed collector
	scratch    scratch
	// key and arg hold the operation that is being rendered.
	key, arg []byte
}

// emit renders one action for one row. A nil row is wholly unknown.
func (e *emitter) emit(a *action, row []rows.Value) {
	if a.form == Unlink {
		extended, state := a.key.render(e.work.keys.packed, row, &e.scratch)
		switch state {
		case rows.Known:
			e.work.keys.commit(extended)
		case rows.Unknown:
			e.widen(a, row)
		}
		return
	}
	var keyState, argState rows.State
	e.key, keyState = a.key.render(e.key[:0], row, &e.scratch)
	e.arg, argState = a.arg.render(e.arg[:0], row, &e.scratch)
	if keyState == rows.Known && argState == rows.Known {
		addOp(&e.work, a.form, e.key, e.arg)
	} else if keyState != rows.Null && argState != rows.Null {
		e.widen(a, row)
	}
}

func (e *emitter) widen(a *action, row []rows.Value) {
	sweep, allowed := a.whole, a.wider != nil
	if !sameAt(a.slots, row, nil) {
		var reach breadth
		sweep, reach = a.sweep(row, &e.scratch)
		allowed = e.rule.allows(a.form, reach)
	}
	sweep.Wider = a.wider
	if allowed {
		e.work.addSweep(sweep)
	} else {
		e.owed.addSweep(sweep)
	}
}

func (e *emitter) emitAll(actions []action, row []rows.Value) {
	for i := range actions {
		e.emit(&actions[i], row)
	}
}

// flush moves what was gathered into out.
func (e *emitter) flush(out *Output) {
	if inv := e.work.take(e.rule.header()); inv.Len() > 0 {
		out.Invalidations = append(out.Invalidations, inv)
	}
	for _, sweep := range e.owed.take(Invalidation{}).Sweeps {
		out.Owed = append(out.Owed, Owed{e.rule.Name, sweep})
	}
	if cap(e.key)+cap(e.arg)+cap(e.scratch[0])+cap(e.scratch[1]) > maxKeptBuffer {
		e.key, e.arg, e.scratch = nil, nil, scratch{}
	}
}

func (r *Rule) header() Invalidation {
	return Invalidation{Rule: r.Name, Cache: r.Cache, Secret: r.Secret}
}
