package mapping

import (
	"fmt"
	"strings"

	"github.com/hbollon/go-edlib"
)

// suggest ends a message with the valid name that is nearest to a wrong one.
func suggest(wrong string, valid []string) string {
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
