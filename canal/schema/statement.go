package schema

import (
	"encoding/binary"
	"unicode/utf8"

	"invalidator/canal/charset"
)

// Statement is a QUERY event as the binlog has it.
type Statement struct {
	// Database is the session's default database.
	Database string
	// SQL is in the client's charset.
	SQL        []byte
	StatusVars []byte
}

// session is what an event's status variables say about the client.
type session struct {
	sqlMode                      uint64
	clientCharset, serverCharset string
	// uncommitted marks the start or the rollback of MariaDB's two-phase ALTER.
	uncommitted bool
}

// The status variables that are read, or that have a size of their own.
const (
	varSQLMode    = 1
	varCharsets   = 4
	varTimeZone   = 5
	varCatalog    = 6
	varInvoker    = 11
	varGTIDFlags  = 130
	varCollations = 131

	flagStartAlter    = 2
	flagRollbackAlter = 8
)

var fixedVarSizes = map[byte]int{0: 4, varSQLMode: 8, 3: 4, varCharsets: 6, 7: 2, 8: 2, 9: 8, 10: 4, 128: 3, 129: 8, varGTIDFlags: 1}

// readSession stops at the first unknown variable: servers write those that matter first.
func readSession(vars []byte) session {
	var s session
	for len(vars) > 1 {
		code, value := vars[0], vars[1:]
		size := fixedVarSizes[code]
		switch code {
		case varTimeZone, varCatalog, varInvoker:
			if size = 1 + int(value[0]); code == varInvoker && size < len(value) {
				size += 1 + int(value[size])
			}
		case varCollations:
			size = 1 + 4*int(value[0])
		}
		if size == 0 || size > len(value) {
			break
		}
		switch code {
		case varSQLMode:
			s.sqlMode = binary.LittleEndian.Uint64(value)
		case varCharsets:
			s.clientCharset = charset.ByCollationID(uint64(binary.LittleEndian.Uint16(value)))
			s.serverCharset = charset.ByCollationID(uint64(binary.LittleEndian.Uint16(value[4:])))
		case varGTIDFlags:
			s.uncommitted = value[0]&(flagStartAlter|flagRollbackAlter) != 0
			return s
		}
		vars = value[size:]
	}
	return s
}

// toUTF8 converts a statement. A byte that is no character, as in a binary
// string, becomes U+FFFD.
func toUTF8(sql []byte, charsetName string) string {
	from := charset.ByName(charsetName)
	if from == nil {
		return string(sql)
	}
	text, ok := from.AppendUTF8(nil, sql)
	for !ok && len(sql) > 0 {
		size, found := 0, false
		for !found && size < min(from.MaxBytes(), len(sql)) {
			size++
			text, found = from.AppendUTF8(text, sql[:size])
		}
		if !found {
			text, size = utf8.AppendRune(text, utf8.RuneError), 1
		}
		sql = sql[size:]
	}
	return string(text)
}
