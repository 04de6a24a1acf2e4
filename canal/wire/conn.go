package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

const (
	packetHeaderSize = 4
	headerSize       = replication.EventHeaderSize
	checksumSize     = replication.BinlogChecksumLength
	// Servers send no event past 1 GiB, plus its headers.
	maxEventSize = 1<<30 + 1<<16
)

// ErrCorrupt means that the bytes received are not an event.
var ErrCorrupt = errors.New("corrupt binlog event")

// Event is valid until the next call of Next.
type Event struct {
	replication.EventHeader
	// Body follows the header, and has no checksum.
	Body []byte
	// Sum is the CRC-32 of header and body.
	Sum uint32
	// Nested marks the events of a compressed transaction. They have its LogPos,
	// and are followed by the TRANSACTION_PAYLOAD event itself, without a body.
	Nested bool
}

// Conn is an open binlog.
type Conn struct {
	syncer  *replication.BinlogSyncer
	session *client.Conn
	hangUp  func()

	in        *bufio.Reader
	again     bool   // event is to be returned once more
	first     []byte // the event that the library read
	checksums bool
	event     Event
	payload   payload
}

// Wait returns once there is an event to read.
func (c *Conn) Wait() error {
	if c.Ready() {
		return nil
	}
	_, err := c.in.Peek(1)
	return err
}

// Ready reports whether the next event has begun to arrive.
func (c *Conn) Ready() bool {
	return c.in.Buffered() > 0 || c.payload.open || c.first != nil || c.again
}

// Peek returns the event that Next will.
func (c *Conn) Peek() (*Event, error) {
	e, err := c.Next()
	c.again = err == nil
	return e, err
}

// Next returns the next event, with its checksum verified.
func (c *Conn) Next() (*Event, error) {
	switch {
	case c.again:
		c.again = false
		return &c.event, nil
	case c.payload.open:
		return &c.event, c.payload.next(&c.event)
	case c.first != nil:
		raw := c.first
		c.first = nil
		return &c.event, c.parse(raw)
	}
	start, err := c.in.Peek(packetHeaderSize + 1)
	if err != nil {
		return nil, err
	}
	size := packetHeaderSize + packetLength(start)
	if start[packetHeaderSize] != gomysql.OK_HEADER {
		return nil, c.farewell()
	}
	if size < packetHeaderSize+1+headerSize {
		return nil, fmt.Errorf("%w: a packet of %d bytes", ErrCorrupt, size)
	}
	packet, err := c.in.Peek(min(size, c.in.Size()))
	if err != nil {
		return nil, err
	}
	raw := packet[packetHeaderSize+1:]
	if len(packet) < size || replication.EventType(raw[4]) == replication.TRANSACTION_PAYLOAD_EVENT {
		return &c.event, c.stream()
	}
	_, _ = c.in.Discard(size) // cannot fail after the Peek
	return &c.event, c.parse(raw)
}

// stream reads an event that is compressed, or larger than the buffer.
func (c *Conn) stream() error {
	from := &packets{in: c.in, more: true}
	var start [1 + headerSize]byte
	if _, err := io.ReadFull(from, start[:]); err != nil {
		return err
	}
	header, err := parseHeader(start[1:])
	if err != nil {
		return err
	}
	if header.EventType == replication.TRANSACTION_PAYLOAD_EVENT {
		if err := c.payload.begin(start[1:], header, from, c.checksums); err != nil {
			return err
		}
		return c.payload.next(&c.event)
	}
	raw := append(make([]byte, 0, header.EventSize), start[1:]...)[:header.EventSize]
	if _, err := io.ReadFull(from, raw[headerSize:]); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, from); err != nil { // an empty last packet
		return err
	}
	return c.parse(raw)
}

func (c *Conn) parse(raw []byte) error {
	e := &c.event
	if err := e.Decode(raw); err != nil || int(e.EventSize) != len(raw) {
		return fmt.Errorf("%w: %d bytes, with a header that says %d", ErrCorrupt, len(raw), e.EventSize)
	}
	e.Nested = false
	if e.EventType == replication.FORMAT_DESCRIPTION_EVENT {
		// It ends with the file's algorithm, and a checksum that the server may have outdated.
		c.checksums = replication.BinlogChecksum(raw[len(raw)-checksumSize-1]) == replication.BINLOG_CHECKSUM_ALG_CRC32
		e.Body, e.Sum = raw[headerSize:], 0
		return nil
	}
	end := len(raw)
	if c.checksums {
		end -= checksumSize
	}
	e.Sum = crc32.ChecksumIEEE(raw[:end])
	if end < headerSize || c.checksums && e.Sum != binary.LittleEndian.Uint32(raw[end:]) {
		return fmt.Errorf("%w: wrong checksum before offset %d", ErrCorrupt, e.LogPos)
	}
	e.Body = raw[headerSize:end]
	return nil
}

func parseHeader(raw []byte) (header replication.EventHeader, err error) {
	if err := header.Decode(raw); err != nil || header.EventSize > maxEventSize {
		return header, fmt.Errorf("%w: a size of %d bytes", ErrCorrupt, header.EventSize)
	}
	return header, nil
}

// farewell reads the packet with which the server ends the stream.
func (c *Conn) farewell() error {
	const shortestError = 9
	message, err := io.ReadAll(io.LimitReader(&packets{in: c.in, more: true}, bufferSize))
	switch {
	case err != nil:
		return err
	case len(message) >= shortestError && message[0] == gomysql.ERR_HEADER:
		return c.session.HandleErrorPacket(message)
	}
	return errors.New("the server ended the stream")
}

func packetLength(header []byte) int { return int(binary.LittleEndian.Uint32(header) & 0xffffff) }

// packets reads one message, which the protocol cuts into packets of 16 MiB.
type packets struct {
	in   *bufio.Reader
	left int
	more bool
}

func (p *packets) Read(into []byte) (int, error) {
	for p.left == 0 {
		if !p.more {
			return 0, io.EOF
		}
		header, err := p.in.Peek(packetHeaderSize)
		if err != nil {
			return 0, cutShort(err)
		}
		p.left = packetLength(header)
		p.more = p.left == gomysql.MaxPayloadLen
		_, _ = p.in.Discard(packetHeaderSize)
	}
	n, err := p.in.Read(into[:min(len(into), p.left)])
	p.left -= n
	return n, cutShort(err)
}

var errCutShort = errors.New("the connection closed inside an event")

// cutShort keeps the end of the connection from passing for the end of a message.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}
