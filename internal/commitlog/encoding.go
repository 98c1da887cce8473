package commitlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// recordOverhead is the size of a record's two lengths.
const recordOverhead = 8

// encode writes each key and value behind its length, a 32-bit big-endian
// number, and ends with a CRC-32 of it all. A deletion has an empty value.
func encode(records []backend.Record) []byte {
	size := 0
	for _, r := range records {
		size += recordOverhead + len(r.Key) + len(r.Value)
	}
	data := newData(size)
	for _, r := range records {
		data = appendField(appendField(data, r.Key), r.Value)
	}
	return appendChecksum(data)
}

// newData has room for records of the given size, their checksum and a
// revision's ID, which a store can then add without a second copy of it all.
func newData(size int) []byte { return make([]byte, 0, size+crc32.Size+8) }

func appendChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// decode reverses encode, calling visit with parts of the entry's data.
func (e Entry) decode(visit func(key, value []byte)) error {
	data, end := e.Data, len(e.Data)-crc32.Size
	if end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return damaged("commit %d: the checksum is wrong", e.Revision.Seq)
	}
	for data = data[:end]; len(data) > 0; {
		key, rest, keyOK := cutField(data)
		value, rest, valueOK := cutField(rest)
		if !keyOK || !valueOK {
			return damaged("commit %d: a record is cut short", e.Revision.Seq)
		}
		if len(value) == 0 {
			value = nil
		}
		visit(key, value)
		data = rest
	}
	return nil
}

func appendField[T string | []byte](data []byte, field T) []byte {
	return append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
}

func cutField(data []byte) (field, rest []byte, ok bool) {
	if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	return data[4:end:end], data[end:], true
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, fmt.Errorf(format, args...))
}
