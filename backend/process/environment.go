//go:build linux || darwin

package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fleetkit/fleetkit/backend"
)

func idVariable(id string) string { return "FLEETKIT_NODE_ID=" + id }

// environment returns an instance's variables. Of two with one name, the later counts.
func (p *provider) environment(ctx context.Context, id string, req backend.CreateRequest) ([]string, error) {
	env := os.Environ()
	if p.cfg.Env != nil {
		own, err := p.cfg.Env(ctx, id, req)
		if err != nil {
			return nil, fmt.Errorf("%w: ComputeConfig.Env: %w", backend.ErrUnreachable, err)
		}
		for name, value := range own {
			if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
				shown, _, _ := strings.Cut(name, "=") // what follows may be a secret
				return nil, fmt.Errorf("%w: ComputeConfig.Env: variable %q is nameless, or has = in its name or a NUL byte", backend.ErrPermanent, shown)
			}
			env = append(env, name+"="+value)
		}
	}
	return append(env, idVariable(id), "FLEETKIT_ZONE="+req.Zone, "FLEETKIT_TYPE="+req.Type,
		"FLEETKIT_TEMPLATE="+req.Template.ID, "FLEETKIT_TEMPLATE_VERSION="+req.Template.Version), nil
}

var (
	shellName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	escapeEnvQuote = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	// BusyBox's env lacks -S, and its shell does not need it.
	envSplits = sync.OnceValue(func() bool {
		return exec.CommandContext(context.Background(), "/usr/bin/env", "-S", "/bin/sh -c :").Run() == nil
	})
)

// keepNames carries variables such as a.b through the supervisor, whose shell
// may drop names that it cannot use itself. Each travels under another name,
// and env -S restores it, so that no value appears on a command line.
func keepNames(command, env []string) (newCommand, newEnv []string) {
	var unset, set, carriers []string
	for i, variable := range env {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" && !shellName.MatchString(name) {
			carrier := fmt.Sprint("FLEETKIT_VARIABLE_", i)
			carriers, unset = append(carriers, carrier+"="+value), append(unset, "-u", carrier)
			set = append(set, fmt.Sprintf(`'%s='"${%s}"`, escapeEnvQuote.Replace(name), carrier))
		}
	}
	if len(set) == 0 || !envSplits() {
		return command, env
	}
	split := strings.Join(slices.Concat(unset, []string{"--"}, set), " ")
	return append([]string{"/usr/bin/env", "-S", split}, command...), append(env, carriers...)
}
