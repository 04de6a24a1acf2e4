package charset

// span is a run of collation ids, both ends included.
type span struct{ first, last uint64 }

// MariaDB numbers a NO PAD collation as its padding twin plus this.
const noPadOffset = 1024

// ByCollationID returns the name of the charset of a MySQL or MariaDB
// collation, or "" if the id is not known.
func ByCollationID(id uint64) string {
	if id/noPadOffset == 1 {
		id -= noPadOffset
	}
	for name, c := range charsets {
		for _, s := range c.collations {
			if s.first <= id && id <= s.last {
				return name
			}
		}
	}
	return ""
}

// ids lists single collations.
func ids(list ...uint64) []span {
	spans := make([]span, len(list))
	for i, id := range list {
		spans[i] = span{id, id}
	}
	return spans
}
