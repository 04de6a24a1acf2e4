package charset

import (
	_ "embed" // for corrections.txt
	"fmt"
	"sort"
	"strings"
)

// unsure stands for a code that has no character, or on which servers differ.
const unsure rune = -1

// correction says that the servers read the codes from first to last as the
// characters from to onwards, or that all of them are unsure.
type correction struct {
	first, last uint32
	to          rune
}

//go:embed corrections.txt
var correctionsText string

func parseCorrections(name string) []correction {
	var list []correction
	for line := range strings.Lines(correctionsText) {
		fields, ok := strings.CutPrefix(line, name+" ")
		if !ok {
			continue
		}
		var c correction
		if _, err := fmt.Sscanf(fields, "%X %X %X", &c.first, &c.last, &c.to); err != nil {
			panic(fmt.Sprintf("corrections.txt: %q: %v", line, err))
		}
		list = append(list, c)
	}
	return list
}

// corrected returns the servers' reading of a character, if it is not the standard one.
func (c *Charset) corrected(char []byte) (rune, bool) {
	code := codeOf(char)
	i := sort.Search(len(c.corrections), func(i int) bool { return c.corrections[i].last >= code })
	if i == len(c.corrections) || code < c.corrections[i].first {
		return 0, false
	}
	return c.corrections[i].at(code), true
}

func (c correction) at(code uint32) rune {
	if c.to == unsure {
		return unsure
	}
	return c.to + rune(code-c.first)
}

func codeOf(char []byte) (code uint32) {
	for _, b := range char {
		code = code<<8 | uint32(b)
	}
	return code
}
