package casefile

import (
	"fmt"
	"strconv"
	"strings"
)

// Verb is the first word of a step.
type Verb string

// The verbs of a case file.
const (
	Rule    Verb = "rule"
	SQL     Verb = "sql"
	Start   Verb = "start"
	Stop    Verb = "stop"
	Kill    Verb = "kill"
	Cache   Verb = "cache"
	Settle  Verb = "settle"
	Gone    Verb = "gone"
	Kept    Verb = "kept"
	Redis   Verb = "redis"
	Refused Verb = "refused"
)

// Step is one line of a case.
type Step struct {
	Origin string // file:line
	Verb   Verb
	Text   string   // the rest of a rule or sql line, as written
	Words  []string // the rest of any other line, unquoted
	Reply  string   // what follows => on a redis line
}

func parseStep(line string) (Step, error) {
	verb, rest := cutSpace(line)
	step := Step{Verb: Verb(verb)}
	switch step.Verb {
	case Start, Stop, Kill, Settle:
		if rest != "" {
			return step, fmt.Errorf("%s takes no arguments", verb)
		}
		return step, nil
	case Rule, SQL:
		step.Text = rest
	case Cache, Gone, Kept, Redis, Refused:
		if err := step.parseWords(rest); err != nil {
			return step, err
		}
	default:
		return step, fmt.Errorf("unknown step %q", verb)
	}
	if step.Text == "" && len(step.Words) == 0 {
		return step, fmt.Errorf("%s needs an argument", verb)
	}
	return step, nil
}

func (s *Step) parseWords(text string) error {
	for text != "" {
		word, rest := cutSpace(text)
		if word == "=>" && s.Verb == Redis {
			if s.Reply = rest; rest == "" {
				return fmt.Errorf("%s needs a reply", word)
			}
			return nil
		}
		if text[0] == '"' {
			literal, err := strconv.QuotedPrefix(text)
			if err != nil {
				return fmt.Errorf("%s is not a Go string literal", text)
			}
			var attached string
			if attached, rest = cutSpace(text[len(literal):]); attached != "" {
				return fmt.Errorf("no space after %s", literal)
			}
			word, _ = strconv.Unquote(literal) // QuotedPrefix has checked it
		}
		s.Words, text = append(s.Words, word), rest
	}
	return nil
}

// cutSpace splits text around its first run of blanks.
func cutSpace(text string) (before, after string) {
	i := strings.IndexAny(text, " \t")
	if i < 0 {
		return text, ""
	}
	return text[:i], strings.TrimLeft(text[i:], " \t")
}
