package schema

// partitionClause reads a clause on partitions, which always ends the statement.
func (e *edit) partitionClause(a *alteration) bool {
	switch {
	case e.sees("drop", "partition"), e.sees("truncate", "partition"), e.sees("repair", "partition"):
		a.rewrites = true
	case e.accept("exchange", "partition"):
		e.skipTo("with")
		e.expect("with", "table")
		e.widen(e.name())
		a.rewrites = true
	case e.accept("convert", "partition"):
		e.next()
		e.expect("to", "table")
		if name := e.name(); e.wants(name) {
			e.store(e.copyOf(a.name, name))
			e.widen(name)
		}
		a.rewrites = true
	case e.accept("convert", "table"):
		e.dropTable(e.name())
		a.rewrites = true
	case e.accept("reorganize", "partition"):
		// Rows whose value no new list has are deleted.
		for ; !e.done(); e.next() {
			a.rewrites = a.rewrites || e.sees("values", "in")
		}
	case e.sees("add", "partition"), e.at("partition", "remove", "coalesce", "rebuild", "analyze", "optimize", "check", "upgrade"):
	default:
		return false
	}
	e.skipTo(";")
	return true
}
