package mapping

// Pattern is a key in which some parts are wildcards, each of a shape. It is a
// comparable value.
type Pattern struct {
	encoded string
}
