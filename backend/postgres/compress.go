package postgres

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/fleetkit/fleetkit"
)

// A row that is replaced or pruned keeps its space until autovacuum comes, a
// minute or more later. A busy store's size therefore follows the rate at which
// it writes bytes, and records are repetitive JSON, so values are compressed.

// minCompressed is the size under which compressing gains little.
const minCompressed = 256

// zstdMagic begins every compressed value, and no other.
var zstdMagic = []byte{0x28, 0xB5, 0x2F, 0xFD}

// The constructors fail only on bad options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithNoEntropyCompression(true),
			zstd.WithEncoderConcurrency(maxSenders), zstd.WithWindowSize(1<<20))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30))
		return d
	})
)

func compress(value []byte) []byte {
	if len(value) < minCompressed && !bytes.HasPrefix(value, zstdMagic) {
		return value
	}
	return encoder().EncodeAll(value, make([]byte, 0, len(value)/4))
}

func decompress(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, zstdMagic) {
		return stored, nil
	}
	value, err := decoder().DecodeAll(stored, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, err)
	}
	return value, nil
}
