package docker

// SetMaxInstances changes the limit of a Compute that is not in use.
func (c *Compute) SetMaxInstances(n int) {
	for _, e := range c.engines {
		e.cfg.MaxInstances = n
	}
}
