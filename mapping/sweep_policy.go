package mapping

import (
	"fmt"
	"slices"
	"strings"

	"invalidator/canal/cascade"
	"invalidator/canal/rows"
)

// undecidedSweep refuses a rule that has no `sweep` although its sweeps could
// hit other keys, or would be routine.
func (s *scope) undecidedSweep(env Environment) *fault {
	if s.rule.sweep != sweepIfTyped {
		return nil
	}
	table := s.selection.Table
	via, known, cascades := cascade.Routine(env.Catalog, table)
	omitted := env.Omitted[table.Name]
	for _, k := range s.rule.keys {
		if k.form == Publish {
			continue
		}
		if f := s.sweepsAnything(k); f != nil {
			return f
		}
		if cascades {
			sweep, lost := s.sweepWithout(k, func(name string) bool { return indexFold(known, name) < 0 })
			if lost != "" {
				return askAboutSweep(k, sweep,
					fmt.Sprintf("a delete in %s changes %s by a foreign key, and the binlog lacks those rows' %s, so each such delete", via, table.Name, lost),
					keyFrom(known))
			}
		}
		if sweep, lost := s.sweepWithout(k, func(name string) bool { return indexFold(omitted, name) >= 0 }); lost != "" {
			return askAboutSweep(k, sweep,
				fmt.Sprintf("the server's binlog_row_image leaves %s out of the binlog, so each update or delete in %s", lost, table.Name),
				"a key made from the primary key alone needs no sweep, nor does any with binlog_row_image=FULL")
		}
	}
	return nil
}

func (s *scope) sweepsAnything(k keyForm) *fault {
	a := s.action(k)
	if a.wider != nil {
		return nil
	}
	const when = ", so a change whose rows are not known, such as TRUNCATE,"
	for _, p := range k.parts() {
		if from := s.inKey(p.name); p.name != "" && from.slot != fixedSlot && wildcardOf(from.column, p.filters).kind == anyShape {
			return askAboutSweep(k, a.whole, "{"+p.name+"} can be any text"+when,
				"a key made from a number, a date, a label, or a filter such as {"+p.name+"|md5} is swept by its shape and needs neither")
		}
	}
	return askAboutSweep(k, a.whole, "the key has no literal text"+when, fmt.Sprintf("a key with a prefix, such as %q, needs neither", s.selection.Table.Name.Table+":"+k.text))
}

// sweepWithout returns a key's sweep when some of the table's columns are lost,
// and those of them that it needs, which is empty if there is no sweep.
func (s *scope) sweepWithout(k keyForm, isLost func(column string) bool) (Sweep, string) {
	var lost []string
	row := make([]rows.Value, len(s.selection.Columns)+len(s.looked))
	for _, name := range s.rule.withoutCaptures(k.parts().names()) {
		needs := []string{name}
		if indexFold(s.looked, name) >= 0 {
			needs = s.rule.withoutCaptures(s.rule.Lookup.Parameters)
		}
		missing := slices.DeleteFunc(needs, func(need string) bool { return !isLost(need) })
		if lost = append(lost, missing...); len(missing) == 0 {
			row[s.inKey(name).slot] = rows.Value{State: rows.Known, Text: []byte("{" + name + "}")}
		}
	}
	if lost == nil {
		return Sweep{}, ""
	}
	// Without its filters, a known placeholder shows as its name.
	a := s.action(k)
	for _, p := range []program{a.key, a.arg} {
		for i := range p.segments {
			p.segments[i].filters = nil
		}
	}
	sweep, _ := a.sweep(row, new(scratch))
	return sweep, strings.Join(s.rule.withoutCaptures(lost), ", ")
}

func keyFrom(known []string) string {
	if len(known) == 0 {
		return "a key without placeholders needs no sweep"
	}
	return "a key made only from {" + strings.Join(known, "} and {") + "} needs no sweep"
}

func askAboutSweep(k keyForm, sweep Sweep, cause, alternative string) *fault {
	pattern := sweep.Key.String()
	if k.form == Field {
		pattern = "the fields " + sweep.Arg.String() + " of " + pattern
	}
	return faultAt(k.line, "%s would sweep %s. Add `sweep: true` if all that matches is cache and may go, or `sweep: false` to keep it and be alerted instead; %s",
		cause, pattern, alternative)
}
