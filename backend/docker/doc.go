// Package docker runs groups and pools as containers, on Docker or Podman.
//
// [Compute] makes one container for each instance, from a configuration that
// the host supplies. It works on one engine, or on several with a zone for
// each. A container with a health check is booting until the check first
// passes, and impaired while it fails. [Executor] runs commands in those
// containers.
//
// A container is fleetkit's if its label fleetkit.key is its name. No other is
// listed, changed or entered. An instance's tags are labels too, under the
// prefix "fleetkit.tag.". Engines cannot change labels, so there is no
// retagging.
//
// The package is a module of its own. docs/containers.md has a recipe.
package docker
