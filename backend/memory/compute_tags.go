package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// Retag implements [backend.Retagger]. Listings show the new tags at once.
func (c *Compute) Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error {
	set, remove = maps.Clone(set), slices.Clone(remove)
	return c.change(ctx, OpRetag, ids, func(instances []*instance) error {
		for _, in := range instances {
			tags := map[string]string{}
			maps.Copy(tags, in.Tags)
			maps.Copy(tags, set)
			for _, key := range remove {
				delete(tags, key)
			}
			for k, v := range in.Tags {
				c.byTag[tag{k, v}].remove(in)
				c.dropIfEmpty(tag{k, v})
			}
			in.Tags = tags
			c.indexTags(in)
			c.announce(in.ID)
		}
		return nil
	})
}

type tag struct{ key, value string }

func (c *Compute) indexTags(in *instance) {
	for k, v := range in.Tags {
		b := c.byTag[tag{k, v}]
		if b == nil {
			b = new(bucket)
			c.byTag[tag{k, v}] = b
		}
		b.add(in)
	}
}

func (c *Compute) dropIfEmpty(t tag) {
	if b := c.byTag[t]; len(b.instances) == b.expired {
		delete(c.byTag, t)
	}
}

// bucket holds instances oldest first. Expired ones stay until they are half
// of it, which keeps removal cheap.
type bucket struct {
	instances []*instance
	expired   int
}

func bySeq(a, b *instance) int { return cmp.Compare(a.seq, b.seq) }

func (b *bucket) add(in *instance) {
	i, _ := slices.BinarySearchFunc(b.instances, in, bySeq)
	b.instances = slices.Insert(b.instances, i, in)
}

func (b *bucket) remove(in *instance) {
	i, _ := slices.BinarySearchFunc(b.instances, in, bySeq)
	b.instances = slices.Delete(b.instances, i, i+1)
}

func (b *bucket) noteExpiry() {
	b.expired++
	if 2*b.expired >= len(b.instances) {
		b.instances = slices.DeleteFunc(b.instances, func(in *instance) bool { return in.expired })
		b.expired = 0
	}
}
