package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

// Suggest ends a message with the valid name that is nearest to a wrong one.
func Suggest(wrong string, valid []string) string {
	const longestName = 200
	wrong = strings.ToLower(wrong[:min(len(wrong), longestName)])
	hint, least := "", 0
	for _, name := range valid {
		if distance := edlib.OSADamerauLevenshteinDistance(wrong, strings.ToLower(name)); hint == "" || distance < least {
			hint, least = fmt.Sprintf("; did you mean %q?", name), distance
		}
	}
	return hint
}

// indexFold finds a name in any letter case, or returns -1.
func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
