package mapping

import "invalidator/canal/rows"

// maxTasks bounds the compiled rules that a Mapper keeps. Past it, it starts afresh.
const maxTasks = 1 << 16

// Mapper turns changes into invalidations. It serves one goroutine.
type Mapper struct {
	rules *Rules
	tasks map[*rows.Selection][]task
	kept  int
	// calls counts the calls of Map.
	calls uint64
	// emitters holds, by Rule.index, the emitter of each rule that this call has met.
	// Those are the first busy ones of pool.
	emitters []*emitter
	pool     []*emitter
	busy     int
	// waiting holds the tasks that have rows to look up.
	waiting []*task
	scratch scratch
}

// task is a plan with its state in the current call of Map.
type task struct {
	*plan
	// call is the last call in which the constant actions were emitted.
	call    uint64
	pending *keySet
}

// NewMapper returns a mapper for these rules.
func (r *Rules) NewMapper() *Mapper {
	return &Mapper{rules: r, tasks: map[*rows.Selection][]task{}, emitters: make([]*emitter, len(r.all))}
}

// Map returns all that the rules derive from the changes, without repeats within a rule.
func (m *Mapper) Map(changes []rows.Change) Output {
	m.calls++
	var selection *rows.Selection
	var tasks []task
	for i := range changes {
		change := &changes[i]
		if change.Selection != selection {
			selection, tasks = change.Selection, m.tasksFor(change)
		}
		for j := range tasks {
			m.apply(&tasks[j], change)
		}
	}

	out := Output{Invalidations: make([]Invalidation, 0, m.busy)}
	for _, e := range m.pool[:m.busy] {
		e.flush(&out)
		m.emitters[e.rule.index] = nil
	}
	for _, t := range m.waiting {
		out.Lookups = append(out.Lookups, Lookup{t.plan, m.rules.location, []Keys{t.pending.take()}})
		t.pending = nil
	}
	m.busy, m.waiting = 0, nil
	return out
}

func (m *Mapper) tasksFor(change *rows.Change) []task {
	tasks, compiled := m.tasks[change.Selection]
	if compiled {
		return tasks
	}
	for _, rule := range m.rules.matching(change.Selection.Table.Name) {
		tasks = append(tasks, task{plan: rule.plan(change.Selection)})
	}
	if change.Op == rows.Widen {
		return tasks // its selection does not come again
	}
	if m.kept += max(1, len(tasks)); m.kept > maxTasks {
		clear(m.tasks)
		m.kept = len(tasks)
	}
	m.tasks[change.Selection] = tasks
	return tasks
}

func (m *Mapper) emitterFor(rule *Rule) *emitter {
	if m.emitters[rule.index] == nil {
		if m.busy == len(m.pool) {
			m.pool = append(m.pool, new(emitter))
		}
		m.pool[m.busy].rule = rule
		m.emitters[rule.index] = m.pool[m.busy]
		m.busy++
	}
	return m.emitters[rule.index]
}

func (m *Mapper) apply(t *task, change *rows.Change) {
	// first is the only image, unless this is an update. That of a Widen is nil.
	first, second, update := change.Before, change.After, change.Op == rows.Update
	if change.Op == rows.Insert {
		first = second
	}
	if t.filter != nil && change.Op != rows.Delete && touches(change, t.filtered) {
		e := m.emitterFor(t.rule)
		if !update || !sameAt(t.filter.slots, first, second) || !t.filter.known(first) {
			e.emit(t.filter, second)
		}
	}
	if !touches(change, t.counted) {
		return
	}
	if t.tests != nil && t.failed(first, &m.scratch) != nil && (!update || t.failed(second, &m.scratch) != nil) {
		return
	}

	e := m.emitterFor(t.rule)
	if t.call != m.calls {
		t.call = m.calls
		e.emitAll(t.constant, nil)
	}
	for i := range t.direct {
		a := &t.direct[i]
		if e.emit(a, first); update && !sameAt(a.slots, first, second) {
			e.emit(a, second)
		}
	}
	if t.deferred != nil {
		if m.lookUp(t, e, first); update {
			m.lookUp(t, e, second)
		}
	}
}

// lookUp puts a row by for the lookup, or widens at once if an argument is unknown.
func (m *Mapper) lookUp(t *task, e *emitter, row []rows.Value) {
	for _, parameter := range t.parameters {
		if parameter.slot != fixedSlot && valueAt(row, parameter.slot).State == rows.Unknown {
			e.emitAll(t.deferred, row)
			return
		}
	}
	if t.pending == nil {
		t.pending, m.waiting = new(keySet), append(m.waiting, t)
	}
	t.pending.commit(t.pack(t.pending.packed, row))
}
