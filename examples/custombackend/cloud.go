package main

import (
	"errors"
	"maps"
	"slices"
	"sync"
)

// cloud stands in for a provider's SDK. Like many, it makes one server at a
// time, has no idempotency token, and keeps names unique.
type cloud struct {
	mu      sync.Mutex
	quota   int
	lastID  int
	servers map[string]server // by name
}

type server struct {
	ID           int
	Name         string
	Region, Plan string
	Labels       map[string]string
	UserData     string
}

var (
	errNameTaken = errors.New("409: the name is taken")
	errSoldOut   = errors.New("403: the quota is used up")
	errNoServer  = errors.New("404: no such server")
)

func newCloud(quota int) *cloud { return &cloud{quota: quota, servers: map[string]server{}} }

func (c *cloud) createServer(s server) (server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := c.servers[s.Name]; taken {
		return server{}, errNameTaken
	}
	if len(c.servers) >= c.quota {
		return server{}, errSoldOut
	}
	c.lastID++
	s.ID = c.lastID
	c.servers[s.Name] = s
	return s, nil
}

func (c *cloud) listServers() []server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.servers))
}

func (c *cloud) deleteServer(id int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, s := range c.servers {
		if s.ID == id {
			delete(c.servers, name)
			return nil
		}
	}
	return errNoServer
}
