package docker

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit/backend"
)

// The labels that hold an instance's fields.
const (
	keyLabel    = "fleetkit.key"
	zoneLabel   = "fleetkit.zone"
	subnetLabel = "fleetkit.subnet"
	typeLabel   = "fleetkit.type"
	marketLabel = "fleetkit.market"
	tagPrefix   = "fleetkit.tag."
)

// Podman splits a label's name at an equals sign.
var (
	escapeKey   = strings.NewReplacer("%", "%25", "=", "%3D")
	unescapeKey = strings.NewReplacer("%25", "%", "%3D", "=")
)

// createOptions completes the host's options, which it leaves unchanged.
func createOptions(options client.ContainerCreateOptions, req backend.CreateRequest) client.ContainerCreateOptions {
	config := *cmp.Or(options.Config, new(container.Config))
	host := *cmp.Or(options.HostConfig, new(container.HostConfig))
	labels := map[string]string{}
	maps.Copy(labels, config.Labels)
	maps.Copy(labels, map[string]string{
		keyLabel: req.Key, zoneLabel: req.Zone, subnetLabel: req.Subnet, typeLabel: req.Type, marketLabel: string(req.Market),
	})
	for key, value := range req.Tags {
		labels[tagPrefix+escapeKey.Replace(key)] = value
	}
	config.Labels, host.AutoRemove = labels, false
	config.Env = append(slices.Clip(config.Env), "FLEETKIT_ZONE="+req.Zone, "FLEETKIT_TYPE="+req.Type,
		"FLEETKIT_TEMPLATE="+req.Template.ID, "FLEETKIT_TEMPLATE_VERSION="+req.Template.Version)
	options.Name, options.Config, options.HostConfig = req.Key, &config, &host
	return options
}

// isOurs compares the name as well, because an image that was committed from
// one of our containers passes its labels on.
func isOurs(c *container.Summary) bool { return slices.Contains(c.Names, "/"+c.Labels[keyLabel]) }

// unstartedStates holds Docker's name for the state, and Podman's two others.
var unstartedStates = []container.ContainerState{container.StateCreated, "configured", "initialized"}

func isUnstarted(c *container.Summary) bool { return slices.Contains(unstartedStates, c.State) }

// hasHealth reads the status line, where listings before API 1.52 give health.
func hasHealth(c *container.Summary, health container.HealthStatus) bool {
	return c.State == container.StateRunning && strings.HasSuffix(c.Status, string(health)+")")
}

func isImpaired(c *container.Summary) bool {
	return c.State == container.StatePaused || c.State == container.StateRestarting || hasHealth(c, container.Unhealthy)
}

var exitStatus = regexp.MustCompile(`^Exited \((-?\d+)\)`)

func (e *engine) instance(c *container.Summary) backend.Instance {
	in := backend.Instance{
		ID: e.instanceID(c.ID), Zone: c.Labels[zoneLabel], Subnet: c.Labels[subnetLabel], Type: c.Labels[typeLabel],
		Market: backend.Market(c.Labels[marketLabel]), Address: address(c), Tags: map[string]string{},
	}
	for label, value := range c.Labels {
		if key, isTag := strings.CutPrefix(label, tagPrefix); isTag {
			in.Tags[unescapeKey.Replace(key)] = value
		}
	}
	_, neverHealthy := e.neverHealthy.Load(c.ID)
	switch {
	case isUnstarted(c), hasHealth(c, container.Starting), neverHealthy && hasHealth(c, container.Unhealthy):
		in.State = backend.Booting
	case c.State == container.StateRunning, isImpaired(c):
		in.State = backend.Running
	case c.State == container.StateRemoving:
		in.State = backend.Terminated
	default: // exited, dead, or Podman's stopping and stopped
		in.State, in.Stopping, in.Reason = backend.Stopped, c.State == "stopping", "the container is "+string(c.State)
		if match := exitStatus.FindStringSubmatch(c.Status); match != nil {
			in.Reason = "exit status " + match[1]
		}
	}
	if in.State != backend.Booting {
		e.neverHealthy.Delete(c.ID)
	}
	return in
}

// address returns the container's address on the first of its networks, by
// name, that gives it one.
func address(c *container.Summary) string {
	if c.NetworkSettings == nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		if network := c.NetworkSettings.Networks[name]; network != nil {
			if ip := cmp.Or(network.IPAddress, network.GlobalIPv6Address); ip.IsValid() {
				return ip.String()
			}
		}
	}
	return ""
}
