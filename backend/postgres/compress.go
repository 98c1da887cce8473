package postgres

import (
	"bytes"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/fleetkit/fleetkit"
)

// A row that is replaced or pruned keeps its space until autovacuum comes, a
// minute or more later. A busy store's size therefore follows the rate at which
// it writes bytes, and records are repetitive JSON, so values are compressed.
// Every commit waits for that, so the codec is chosen for its speed.

const (
	// minCompressed is the size under which compressing gains little.
	minCompressed = 256
	// maxDecompressed keeps a damaged length from taking all memory.
	maxDecompressed = 1 << 30
	// compressedMark begins every compressed value, and no other.
	compressedMark = "\xffS2\x00"
)

func compress(value []byte) []byte {
	if len(value) < minCompressed && !bytes.HasPrefix(value, []byte(compressedMark)) {
		return value
	}
	stored := make([]byte, len(compressedMark)+s2.MaxEncodedLen(len(value)))
	n := copy(stored, compressedMark)
	return stored[:n+len(s2.Encode(stored[n:], value))]
}

func decompress(stored []byte) ([]byte, error) {
	block, compressed := bytes.CutPrefix(stored, []byte(compressedMark))
	if !compressed {
		return stored, nil
	}
	if size, _ := s2.DecodedLen(block); size > maxDecompressed {
		return nil, fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, s2.ErrTooLarge)
	}
	value, err := s2.Decode(nil, block)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, err)
	}
	return value, nil
}
