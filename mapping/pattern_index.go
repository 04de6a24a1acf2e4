package mapping

import (
	"iter"
	"slices"
	"strings"
)

// PatternIndex finds, among very many patterns, those that match a key. It is
// safe for concurrent use.
//
// Each pattern is filed under the one of its literals that the fewest others
// share, so a key is only matched against patterns whose rarest literal it has.
type PatternIndex struct {
	patterns []Pattern
	filed    map[anchor][]int
	// lengths holds the lengths of the anchors of each place.
	lengths [3][]int
	// innerStarts holds the first bytes of the inner anchors.
	innerStarts [256]bool
}

// anchor is a literal, and the place in a key where it must be.
type anchor struct {
	place int
	text  string
}

const (
	atStart = iota
	atEnd
	inside
)

// NewPatternIndex indexes patterns, which must not be modified afterwards.
func NewPatternIndex(patterns []Pattern) *PatternIndex {
	shared := make(map[anchor]int, len(patterns))
	for _, p := range patterns {
		for a := range p.anchors() {
			shared[a]++
		}
	}
	x := &PatternIndex{patterns: patterns, filed: make(map[anchor][]int, len(patterns))}
	for i, p := range patterns {
		var rarest anchor
		for a := range p.anchors() {
			if rarest.text == "" || shared[a] < shared[rarest] {
				rarest = a
			}
		}
		x.filed[rarest] = append(x.filed[rarest], i)
		if !slices.Contains(x.lengths[rarest.place], len(rarest.text)) {
			x.lengths[rarest.place] = append(x.lengths[rarest.place], len(rarest.text))
		}
		if rarest.place == inside {
			x.innerStarts[rarest.text[0]] = true
		}
	}
	return x
}

// anchors yields the literals that are not empty.
func (p Pattern) anchors() iter.Seq[anchor] {
	return func(yield func(anchor) bool) {
		place := atStart
		for literal, wildcard := range p.parts() {
			if place == inside && wildcard == "" {
				place = atEnd
			}
			if literal != "" && !yield(anchor{place, literal}) {
				return
			}
			place = inside
		}
	}
}

// Matches yields the index of each pattern that matches key, once, in no set order.
func (x *PatternIndex) Matches(key string) iter.Seq[int] {
	return func(yield func(int) bool) {
		try := func(a anchor) bool {
			for _, i := range x.filed[a] {
				if x.patterns[i].Match(key) && !yield(i) {
					return false
				}
			}
			return true
		}
		for _, n := range x.lengths[atStart] {
			if n <= len(key) && !try(anchor{atStart, key[:n]}) {
				return
			}
		}
		for _, n := range x.lengths[atEnd] {
			if n <= len(key) && !try(anchor{atEnd, key[len(key)-n:]}) {
				return
			}
		}
		for _, text := range x.innerAnchors(key) {
			if !try(anchor{inside, text}) {
				return
			}
		}
	}
}

// innerAnchors returns the inner anchors that key contains, each once.
func (x *PatternIndex) innerAnchors(key string) []string {
	var found []string
	for _, n := range x.lengths[inside] {
		for i := 0; i+n <= len(key); i++ {
			if text := key[i : i+n]; x.innerStarts[key[i]] && x.filed[anchor{inside, text}] != nil {
				found = append(found, text)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Glob returns one pattern for SCAN MATCH that finds every key of every pattern.
func (x *PatternIndex) Glob() string {
	if len(x.patterns) == 0 {
		return "*"
	}
	first := x.patterns[0].Glob()
	if !slices.ContainsFunc(x.patterns, func(p Pattern) bool { return p.Glob() != first }) {
		return first
	}
	prefix, _ := x.patterns[0].encoded.cut()
	for _, p := range x.patterns {
		for head, _ := p.encoded.cut(); !strings.HasPrefix(head, prefix); {
			prefix = prefix[:len(prefix)-1]
		}
	}
	suffix := x.patterns[0].tail(len(prefix))
	for _, p := range x.patterns {
		for tail := p.tail(len(prefix)); !strings.HasSuffix(tail, suffix); {
			suffix = suffix[1:]
		}
	}
	return globEscaper.Replace(prefix) + "*" + globEscaper.Replace(suffix)
}

// tail returns the last literal, less any of it that lies in the first skip bytes of a key.
func (p Pattern) tail(skip int) string {
	if key, ok := p.Exact(); ok {
		return key[skip:]
	}
	var last string
	for literal := range p.parts() {
		last = literal
	}
	return last
}
