package commitlog

import (
	"unsafe"

	"github.com/fleetkit/fleetkit/backend"
)

// folding picks out the last record of each key in some entries. It copies
// nothing, so folding a large partition takes little memory beyond the result.
type folding struct {
	entries []Entry
	// sizes has the encoded size of every record in turn, or 0 if it is left out.
	sizes []uint32
	// starts has the place in sizes at which each entry begins, and then the end.
	starts []int
}

func fold(entries []Entry, keepDeletions bool) (folding, error) {
	f, last := folding{entries: entries, starts: make([]int, 1, len(entries)+1)}, map[string]int{}
	for _, e := range entries {
		if err := e.decode(func(key, value []byte) {
			name := unsafe.String(unsafe.SliceData(key), len(key)) // The entries outlive the map, unchanged.
			if i, seen := last[name]; seen {
				f.sizes[i] = 0
			}
			size := 0
			if value != nil || keepDeletions {
				size = recordOverhead + len(key) + len(value)
			}
			last[name], f.sizes = len(f.sizes), append(f.sizes, uint32(size))
		}); err != nil {
			return folding{}, err
		}
		f.starts = append(f.starts, len(f.sizes))
	}
	return f, nil
}

func (f folding) each(visit func(key, value []byte)) error {
	sizes := f.sizes
	for _, e := range f.entries {
		if err := e.decode(func(key, value []byte) {
			if sizes[0] > 0 {
				visit(key, value)
			}
			sizes = sizes[1:]
		}); err != nil {
			return err
		}
	}
	return nil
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
func (f folding) records() ([]backend.Record, error) {
	n, _ := f.total()
	if n == 0 {
		return nil, nil
	}
	records := make([]backend.Record, 0, n)
	err := f.each(func(key, value []byte) { records = append(records, backend.Record{Key: string(key), Value: value}) })
	return records, err
}

// encode is encode(f.records()).
func (f folding) encode() ([]byte, error) {
	_, size := f.total()
	data := newData(size)
	err := f.each(func(key, value []byte) { data = appendField(appendField(data, key), value) })
	return appendChecksum(data), err
}
