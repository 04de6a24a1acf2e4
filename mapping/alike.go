package mapping

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// alikeTo returns the shape of the texts that differ from this one only as
// collations let them: in letter case, accents and trailing spaces.
func alikeTo(text string) shape {
	return shape{kind: alikeShape, labels: listOf(strings.TrimRight(foldText(text), " "))}
}

// plainLetters spells the letters that Unicode does not take apart.
var plainLetters = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d")

func foldText(text string) string {
	return plainLetters.Replace(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFKD.String(text)))
}

// markAlike marks the length of each prefix of text that folds to folded, with any spaces after it.
func markAlike(text, folded string, ends []bool) {
	for at := 0; ; {
		if ends[at] = ends[at] || folded == ""; at == len(text) {
			return
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		letter := foldText(text[at : at+size])
		if !strings.HasPrefix(folded, letter) && (folded != "" || letter != " ") {
			return
		}
		at, folded = at+size, strings.TrimPrefix(folded, letter)
	}
}
