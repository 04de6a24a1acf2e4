package canal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Point orders the places that a stream has passed.
type Point struct {
	// Era is the time at which the stream took up this log. It changes when file
	// numbers stop being comparable: on another server, or after a gap.
	Era    int64  `json:"era"`
	File   uint64 `json:"file"`
	Offset uint64 `json:"offset"`
}

// Before reports whether p was passed earlier than q.
func (p Point) Before(q Point) bool {
	return cmp.Or(cmp.Compare(p.Era, q.Era), cmp.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset)) < 0
}

// Position is a transaction boundary, with enough to find it again on this
// server or its successor, and to notice that it is gone.
type Position struct {
	Point
	// Server is MySQL's server_uuid, or MariaDB's server_id.
	Server string `json:"server"`
	// Log is the binlog files' name without their number.
	Log string `json:"log"`

	// Created, the file's time, and Last tell this log from one that was reset
	// and has grown as long again. They are zero until they have been seen.
	Created uint32 `json:"created,omitempty"`
	Last    Stamp  `json:"last,omitzero"`

	// GTIDs are the transactions before the position, and Anonymous says that the
	// latest had no GTID.
	GTIDs     GTIDs `json:"gtids,omitzero"`
	Anonymous bool  `json:"anonymous,omitempty"`
	// Changed is GTIDs as of the last watched change. A successor may lack what
	// came later, such as our own checkpoint, and no key is the worse for it.
	Changed GTIDs `json:"changed,omitzero"`
}

// Stamp identifies the event that ends at a position.
type Stamp struct {
	Size uint32 `json:"size"`
	Sum  uint32 `json:"sum"`
}

// FileName is the binlog file's name on the server.
func (p Position) FileName() string { return fmt.Sprintf("%s.%06d", p.Log, p.File) }

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.FileName(), p.Offset) }

func splitFileName(name string) (log string, number uint64, err error) {
	dot := strings.LastIndexByte(name, '.')
	if number, err = strconv.ParseUint(name[dot+1:], 10, 64); err != nil || dot < 0 {
		return "", 0, fmt.Errorf("the binlog file name %q does not end in a number", name)
	}
	return name[:dot], number, nil
}

// Resume is all that a stream needs to go on from a position. It is never
// modified. The zero Resume is nowhere: a stream from it begins with a gap.
type Resume struct {
	Position
	// Layouts are the tables as they were at the position. If nil, today's are fetched.
	Layouts *Layouts `json:"-"`
	// Prepared holds the XA transactions that were open at the position, and may be nil.
	Prepared *Prepared `json:"-"`
}

// Mark stands for every transaction read so far, an unfinished one included.
type Mark struct {
	// Point lies inside the last transaction, or at its end.
	Point
	Server string
	// GTIDs is zero where transactions have none.
	GTIDs GTIDs
	// Count is the number of transactions that this stream has begun.
	Count uint64
}
