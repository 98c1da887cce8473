package commitlog

import (
	"iter"
	"unsafe"

	"github.com/fleetkit/fleetkit/backend"
)

// folding picks out the last record of each key in some entries. It copies
// nothing, so folding a large partition takes little memory beyond the result.
type folding struct {
	entries iter.Seq[Entry]
	// sizes has the encoded size of every record in turn, or 0 if it is left out.
	sizes []uint32
}

func fold(entries iter.Seq[Entry], keepDeletions bool) (folding, error) {
	f, last := folding{entries: entries}, map[string]int{}
	for e := range entries {
		err := decode(e.Data, func(key, value []byte) {
			name := unsafe.String(unsafe.SliceData(key), len(key)) // The entries outlive the map, unchanged.
			if i, seen := last[name]; seen {
				f.sizes[i] = 0
			}
			size := 0
			if value != nil || keepDeletions {
				size = recordOverhead + len(key) + len(value)
			}
			last[name], f.sizes = len(f.sizes), append(f.sizes, uint32(size))
		})
		if err != nil {
			return folding{}, damaged("commit %d: %w", e.Revision.Seq, err)
		}
	}
	return f, nil
}

func (f folding) each(visit func(key, value []byte)) {
	sizes := f.sizes
	for e := range f.entries {
		_ = decode(e.Data, func(key, value []byte) { // fold has checked it
			if sizes[0] > 0 {
				visit(key, value)
			}
			sizes = sizes[1:]
		})
	}
}

func (f folding) total() (records, size int) {
	for _, s := range f.sizes {
		if s > 0 {
			records, size = records+1, size+int(s)
		}
	}
	return records, size
}

// records returns values that share the entries' memory.
func (f folding) records() []backend.Record {
	n, _ := f.total()
	if n == 0 {
		return nil
	}
	records := make([]backend.Record, 0, n)
	f.each(func(key, value []byte) { records = append(records, backend.Record{Key: string(key), Value: value}) })
	return records
}

// encode is encode(f.records()).
func (f folding) encode() []byte {
	_, size := f.total()
	data := newData(size)
	f.each(func(key, value []byte) { data = appendField(appendField(data, key), value) })
	return appendChecksum(data)
}
