package mapping

import (
	"iter"
	"strconv"
	"strings"
)

// masked stands in for whatever a secret rule renders.
const masked = "<secret>"

// Commands yields a line for people about each key, operation and sweep. The
// lines are safe to print on a terminal, and hold no key of a secret rule.
func (inv Invalidation) Commands() iter.Seq[string] {
	key, pattern := Printable, Pattern.String
	if inv.Secret {
		key = func(string) string { return masked }
		pattern = func(Pattern) string { return masked }
	}
	return func(yield func(string) bool) {
		for k := range inv.Keys.All() {
			if !yield("UNLINK " + key(k)) {
				return
			}
		}
		for _, op := range inv.Ops {
			if !yield(command(op.Form, key(op.Key), key(op.Arg), op.Arg != "")) {
				return
			}
		}
		for _, sweep := range inv.Sweeps {
			if !yield(sweep.describe(pattern)) {
				return
			}
		}
	}
}

// String describes the sweep as Commands does, unmasked.
func (s Sweep) String() string { return s.describe(Pattern.String) }

func (s Sweep) describe(show func(Pattern) string) string {
	switch s.Form {
	case Unlink:
		return "SWEEP " + show(s.Key)
	case Publish:
		return command(Publish, show(s.Key), show(s.Arg), true)
	case FilterAdd:
		return "REBUILD FILTER " + show(s.Key)
	default:
		return "SWEEP " + command(s.Form, show(s.Key), show(s.Arg), s.Arg != Pattern{})
	}
}

func command(form Form, key, arg string, hasArg bool) string {
	switch form {
	case Field:
		return "HDEL " + key + " " + arg
	case Tag:
		if hasArg {
			return "UNLINK MEMBERS OF " + key + " WITH PREFIX " + arg
		}
		return "UNLINK MEMBERS OF " + key
	case Incr:
		return "INCR " + key
	case Publish:
		return "PUBLISH " + key + " " + arg
	case FilterAdd:
		return "ADD TO FILTER " + key + " " + arg
	default:
		return "UNLINK " + key
	}
}

// Printable returns a key as one word that is safe on a terminal: as it is
// where it can be, and else in double quotes with Go's escapes.
func Printable(key string) string {
	quoted := strconv.Quote(key)
	if key == "" || len(quoted) != len(key)+2 || strings.Contains(key, " ") {
		return quoted
	}
	return key
}
