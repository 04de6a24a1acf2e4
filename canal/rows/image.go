package rows

import "bytes"

// cell locates one column's value in an event's rows.
type cell struct{ start, end int }

// A cell that has no bytes to spell has one of these as its start.
const (
	cellNull = -1 - iota
	cellAbsent
	cellPartial
)

// step says how to get past one column.
type step struct{ column, size, prefix int32 }

// image finds the columns of one row image after another, reading only lengths.
type image struct {
	// present is the event's bitmap of logged columns, and steps has those columns.
	present []byte
	steps   []step
	// cells has an entry for every column, and describes the image last walked.
	cells []cell
}

// expect prepares for images that hold the given columns.
func (im *image) expect(present []byte, all []step) {
	if bytes.Equal(present, im.present) {
		return
	}
	im.present = append(im.present[:0], present...)
	im.steps, im.cells = im.steps[:0], im.cells[:0]
	for i, s := range all {
		im.cells = append(im.cells, cell{start: cellAbsent})
		if hasBit(present, i) {
			im.steps = append(im.steps, s)
		}
	}
}

// walk fills the cells from the image at pos, and returns its end. A result
// past the end of data means that the image is cut short.
func (im *image) walk(data []byte, pos int) int {
	nulls := pos
	pos += bitmapSize(len(im.steps))
	if pos > len(data) {
		return pos
	}
	cells := im.cells
	for i, s := range im.steps {
		if data[nulls+i>>3]&(1<<(i&7)) != 0 {
			cells[s.column] = cell{start: cellNull}
			continue
		}
		size := int(s.size)
		if s.prefix != 0 {
			start := pos + int(s.prefix)
			if start > len(data) {
				return start
			}
			size, pos = int(littleEndian(data[pos:start])), start
		}
		cells[s.column] = cell{pos, pos + size}
		pos += size
	}
	return pos
}

// unchanged reports whether an update is sure to have left a column as it was.
func unchanged(data []byte, before, after cell) bool {
	if before.start >= 0 && after.start >= 0 {
		return string(data[before.start:before.end]) == string(data[after.start:after.end])
	}
	return after.start == cellAbsent || before.start == cellNull && after.start == cellNull
}
