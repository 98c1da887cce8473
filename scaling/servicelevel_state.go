package scaling

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// levelFormat begins a leveler's saved state. It changes with the layout, or
// with the meaning of a regression's inputs.
const levelFormat = 1

// saved lists what is stored. Each part has a fixed size.
func (l *leveler) saved() []any {
	return []any{&l.last, &l.budget, &l.plan.peak, &l.boots.leads, &l.model.Learned}
}

// MarshalBinary writes the format, the parts and a checksum.
func (l *leveler) MarshalBinary() (data []byte, err error) {
	data = []byte{levelFormat}
	for _, part := range l.saved() {
		if data, err = binary.Append(data, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

func (l *leveler) restore(data []byte) error {
	end := len(data) - crc32.Size
	if end < 1 || data[0] != levelFormat || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return errors.New("the service-level policy's saved state is damaged, or of another format")
	}
	data = data[1:end]
	for _, part := range l.saved() {
		n, err := binary.Decode(data, binary.LittleEndian, part)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}
