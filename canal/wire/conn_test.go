package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

func event(kind replication.EventType, body []byte, checksum bool) []byte {
	raw := append(make([]byte, headerSize), body...)
	raw[4] = byte(kind)
	if !checksum {
		binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)))
		return raw
	}
	binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)+checksumSize))
	return binary.LittleEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
}

func framed(raw []byte) (stream []byte) {
	for message := append([]byte{gomysql.OK_HEADER}, raw...); ; message = message[gomysql.MaxPayloadLen:] {
		size := min(len(message), gomysql.MaxPayloadLen)
		stream = append(binary.LittleEndian.AppendUint32(stream, uint32(size)), message[:size]...)
		if size < gomysql.MaxPayloadLen {
			return stream
		}
	}
}

func compressed(events ...[]byte) []byte {
	encoder, _ := zstd.NewWriter(nil)
	fields := []byte{replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD, 1, replication.ZSTD, replication.OTW_PAYLOAD_HEADER_END_MARK}
	return event(replication.TRANSACTION_PAYLOAD_EVENT, encoder.EncodeAll(slices.Concat(events...), fields), true)
}

func connOn(stream []byte) *Conn {
	return &Conn{in: bufio.NewReaderSize(bytes.NewReader(stream), bufferSize), checksums: true, session: new(client.Conn)}
}

func TestEventsOfEverySize(t *testing.T) {
	const framing = 1 + headerSize + checksumSize
	for _, size := range []int{0, bufferSize - framing - packetHeaderSize, bufferSize, gomysql.MaxPayloadLen - framing, gomysql.MaxPayloadLen} {
		body := bytes.Repeat([]byte{'x'}, size)
		c := connOn(slices.Concat(framed(event(replication.QUERY_EVENT, body, true)), framed(event(replication.XID_EVENT, nil, true))))
		if e, err := c.Next(); err != nil || !bytes.Equal(e.Body, body) {
			t.Fatalf("a body of %d bytes: %v", size, err)
		}
		if e, err := c.Next(); err != nil || e.EventType != replication.XID_EVENT {
			t.Fatalf("after a body of %d bytes: %v", size, err)
		}
	}
}

func TestACompressedTransactionYieldsItsEventsAndThenItself(t *testing.T) {
	c := connOn(framed(compressed(event(replication.QUERY_EVENT, []byte("one"), false), event(replication.XID_EVENT, []byte("two"), false))))
	for _, want := range []string{"one", "two", ""} {
		if e, err := c.Next(); err != nil || string(e.Body) != want || e.Nested != (want != "") {
			t.Fatalf("got %+v, %v; want %q", e, err, want)
		}
	}
}

// Corruption may end in a sweep, which a mere broken link must not.
func TestCorruptionIsToldFromABrokenLink(t *testing.T) {
	body := bytes.Repeat([]byte("row"), bufferSize)
	for _, raw := range [][]byte{
		event(replication.XID_EVENT, body[:8], true),
		event(replication.QUERY_EVENT, body, true),
		compressed(event(replication.QUERY_EVENT, body, false)),
	} {
		stream := framed(raw)
		for _, cut := range []int{2, len(stream) / 2, len(stream) - 1} {
			if err := drain(connOn(stream[:cut])); errors.Is(err, ErrCorrupt) {
				t.Errorf("cut at %d of %d: %v", cut, len(stream), err)
			}
		}
		stream[len(stream)-1] ^= 1
		if err := drain(connOn(stream)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("a wrong checksum in %d bytes gave %v", len(stream), err)
		}
	}
}

func drain(c *Conn) error {
	defer c.payload.close()
	for {
		if _, err := c.Next(); err != nil {
			return err
		}
	}
}

func FuzzNext(f *testing.F) {
	f.Add(framed(event(replication.FORMAT_DESCRIPTION_EVENT, make([]byte, 80), true)))
	f.Add(framed(compressed(event(replication.XID_EVENT, nil, false))))
	f.Add([]byte{9, 0, 0, 0, gomysql.ERR_HEADER, 0xd4, 4, '#', 'H', 'Y', '0', '0', '0'})
	f.Fuzz(func(_ *testing.T, stream []byte) { _ = drain(connOn(stream)) })
}
