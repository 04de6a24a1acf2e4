package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// payload inflates a compressed transaction as it arrives, one event at a time.
type payload struct {
	open   bool
	header replication.EventHeader
	body   summed
	rest   io.Reader // what follows the body

	compressed *bufio.Reader
	inflater   *zstd.Decoder
	events     io.Reader
	raw        []byte
}

func (p *payload) begin(rawHeader []byte, header replication.EventHeader, from io.Reader, checksums bool) error {
	size := int64(header.EventSize) - headerSize
	if checksums {
		size -= checksumSize
	}
	if p.inflater == nil {
		var err error
		if p.inflater, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false)); err != nil {
			return err
		}
		p.compressed = bufio.NewReader(nil)
	}
	p.open, p.header, p.rest = true, header, from
	p.body = summed{from: io.LimitReader(from, size), sum: crc32.ChecksumIEEE(rawHeader)}
	p.compressed.Reset(&p.body)
	plain, err := p.readFields()
	if err != nil {
		return p.failure(err)
	}
	if plain {
		p.events = p.compressed
		return nil
	}
	p.events = p.inflater
	return p.inflater.Reset(p.compressed)
}

// readFields steps over the fields before the data, each a type, a length and
// a value, and reports whether they say that it is not compressed after all.
func (p *payload) readFields() (plain bool, err error) {
	for {
		field, err := p.compressed.ReadByte()
		if err != nil || field == replication.OTW_PAYLOAD_HEADER_END_MARK {
			return plain, err
		}
		length, err := p.compressed.ReadByte()
		if err != nil {
			return false, err
		}
		var value [256]byte
		if _, err := io.ReadFull(p.compressed, value[:length]); err != nil {
			return false, err
		}
		if field == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			kind, _, _ := gomysql.LengthEncodedInt(value[:])
			plain = kind == replication.NONE
		}
	}
}

func (p *payload) next(e *Event) error {
	p.raw = slices.Grow(p.raw[:0], headerSize)[:headerSize]
	if _, err := io.ReadFull(p.events, p.raw); errors.Is(err, io.EOF) {
		return p.finish(e)
	} else if err != nil {
		return p.failure(err)
	}
	header, err := parseHeader(p.raw)
	if err != nil {
		return err
	}
	p.raw = slices.Grow(p.raw[:0], int(header.EventSize))[:header.EventSize-headerSize]
	if _, err := io.ReadFull(p.events, p.raw); err != nil {
		return p.failure(err)
	}
	header.LogPos = p.header.LogPos
	*e = Event{EventHeader: header, Body: p.raw, Nested: true}
	return nil
}

func (p *payload) finish(e *Event) error {
	if cap(p.raw) > bufferSize {
		p.raw = nil
	}
	trailer, err := io.ReadAll(io.LimitReader(p.rest, checksumSize+1))
	if err != nil {
		return err
	}
	if len(trailer) != 0 && (len(trailer) != checksumSize || binary.LittleEndian.Uint32(trailer) != p.body.sum) {
		return p.failure(errors.New("wrong checksum"))
	}
	p.open = false
	*e = Event{EventHeader: p.header, Sum: p.body.sum}
	return nil
}

// failure blames the link if it failed, and the data otherwise.
func (p *payload) failure(err error) error {
	if p.body.err != nil {
		return p.body.err
	}
	return fmt.Errorf("%w: compressed transaction before offset %d: %w", ErrCorrupt, p.header.LogPos, err)
}

func (p *payload) close() {
	if p.inflater != nil {
		p.inflater.Close()
	}
}

// summed keeps the CRC-32 of what it has read, and the link's error.
type summed struct {
	from io.Reader
	sum  uint32
	err  error
}

func (s *summed) Read(into []byte) (int, error) {
	n, err := s.from.Read(into)
	s.sum = crc32.Update(s.sum, crc32.IEEETable, into[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}
