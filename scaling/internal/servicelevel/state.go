package servicelevel

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A saved state is one of these bytes, parts of a fixed size, and a checksum.
// The byte changes with the layout, or with the meaning of a regression's inputs.
const (
	shareFormat = 1
	waitFormat  = 2
)

func marshal(format byte, parts []any) (data []byte, err error) {
	data = []byte{format}
	for _, part := range parts {
		data, err = binary.Append(data, binary.LittleEndian, part)
		if err != nil {
			return nil, err
		}
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

// unmarshal leaves the parts alone if there is no state, or if it is that of the
// other kind of goal, from which nothing carries over.
func unmarshal(data []byte, format byte, parts []any) error {
	if data == nil {
		return nil
	}
	end := len(data) - crc32.Size
	if end < 1 || data[0] != shareFormat && data[0] != waitFormat || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return errors.New("the service-level policy's saved state is damaged, or of another format")
	}
	if data[0] != format {
		return nil
	}
	data = data[1:end]
	for _, part := range parts {
		n, err := binary.Decode(data, binary.LittleEndian, part)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}
