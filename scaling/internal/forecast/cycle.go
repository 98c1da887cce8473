package forecast

// slot is one part of a cycle, such as a half hour of the day.
type slot struct{ Events, Exposure float64 }

// cycle is a repeating period, divided into slots of equal length.
type cycle struct {
	slots []slot
	// length is that of a slot, in seconds.
	length int64
}

func (c cycle) add(at int64, events, exposure float64) {
	s := &c.slots[at/c.length%int64(len(c.slots))]
	s.Events += events
	s.Exposure += exposure
}

// rate returns the events for each unit of exposure within radius slots of a
// time. It is drawn toward a prior, which counts as weight of exposure.
func (c cycle) rate(at int64, radius, prior, weight float64) float64 {
	n := len(c.slots)
	position := float64(at%(c.length*int64(n)))/float64(c.length) - 0.5 + float64(n)
	events, exposure := prior*weight, weight
	for i := int(position-radius) + 1; i <= int(position+radius); i++ {
		near := 1 - max(float64(i)-position, position-float64(i))/radius
		events += near * c.slots[i%n].Events
		exposure += near * c.slots[i%n].Exposure
	}
	return events / exposure
}
