package mapping

import (
	"cmp"
	"regexp"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// jsonPath leads to one value in a document. It is held in gjson's syntax.
type jsonPath string

var jsonStep = regexp.MustCompile(`^(?:\.([^.\[\]"*\s]+)|\."([^"]+)"|\[(\d+)\])`)

// parseJSONPath reads $ followed by any of .name, ."quoted name" and [index].
func parseJSONPath(text string) (path jsonPath, valid bool) {
	rest, valid := strings.CutPrefix(text, "$")
	var steps []string
	for valid && rest != "" {
		step := jsonStep.FindStringSubmatch(rest)
		if step == nil {
			return "", false
		}
		steps, rest = append(steps, gjson.Escape(cmp.Or(step[1:]...))), rest[len(step[0]):]
	}
	return jsonPath(cmp.Or(strings.Join(steps, "."), "@this")), valid
}

// appendValue appends a string without its quotes, and any other value as it
// is written. It reports false for null and for a path that leads nowhere.
func (p jsonPath) appendValue(dst, document []byte) ([]byte, bool) {
	// The document is only borrowed as a string: what is found is copied out.
	found := gjson.Get(unsafe.String(unsafe.SliceData(document), len(document)), string(p))
	if found.Type == gjson.String {
		return append(dst, found.Str...), true
	}
	return append(dst, found.Raw...), found.Type != gjson.Null
}
