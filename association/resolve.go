package association

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/target"
)

// check refuses a spec that is invalid, or that this manager could run on no node.
func (m *Manager) check(spec *Spec) error {
	if err := cmp.Or(spec.Validate(), m.config.TargetLimits.Check(spec.Target), m.checkNames(spec)); err != nil {
		return err
	}
	if len(spec.Steps) == 0 {
		return check.Under("Document", m.checkCommand(spec, spec.step(0)))
	}
	return check.Each("Steps", spec.Steps, func(i int, step Step) error {
		if step.Call != "" {
			return nil
		}
		return cmp.Or(m.checkCommand(spec, spec.step(i)), check.Under("File.Source", m.checkSource(step.File)))
	})
}

// checkNames refuses a spec that names something that is not in the Config.
func (m *Manager) checkNames(spec *Spec) error {
	c := &m.config
	return cmp.Or(
		check.Each("Gates", spec.Gates, func(_ int, ref GateRef) error {
			return check.That(c.Gates[ref.Name] != nil, "Name", "%q is not in Config.Gates", ref.Name)
		}),
		check.That(len(spec.Secrets) == 0 || c.Secrets != nil, "Secrets", "needs Config.Secrets"),
		check.Each("Steps", spec.Steps, func(_ int, step Step) error {
			return cmp.Or(
				check.That(step.Call == "" || c.Funcs[step.Call] != nil, "Call", "%q is not in Config.Funcs", step.Call),
				check.That(step.File == nil || c.Files != nil, "File", "needs Config.Files"),
				check.That(len(step.Secrets) == 0 || c.Secrets != nil, "Secrets", "needs Config.Secrets"),
			)
		}),
	)
}

func (m *Manager) checkCommand(spec *Spec, step Step) error {
	cmd := m.commandFor(spec, step)
	return control.Recover(func() error { return backend.CheckCommand(m.config.Executor, cmd) })
}

func (m *Manager) checkSource(file *File) error {
	if file == nil {
		return nil
	}
	switch info, err := fs.Stat(m.config.Files, file.Source); {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%q is a directory", file.Source)
	case info.Size() > backend.MaxFileSize:
		return fmt.Errorf("%w: %q is over 1 GiB", fleetkit.ErrLimit, file.Source)
	}
	return nil
}

// commandFor returns what the executor is sent for a step, on any node. In place
// of each secret it has the secret's name.
func (m *Manager) commandFor(spec *Spec, step Step) backend.Command {
	cmd := backend.Command{Document: step.Run, User: step.User, Reboot: step.Reboot}
	switch f := step.File; step.kind() {
	case plan.File:
		cmd.File = &backend.File{
			Path: f.Path, Mode: f.Mode, Owner: f.Owner, Group: f.Group, SHA256: f.SHA256,
			Open: func(context.Context) (io.ReadCloser, error) { return m.config.Files.Open(f.Source) },
		}
	case plan.Check:
		cmd.Document = step.Check
		fallthrough
	case plan.Script:
		if len(spec.Secrets)+len(step.Secrets) > 0 {
			cmd.Secrets = backend.Secrets{}
			maps.Copy(cmd.Secrets, spec.Secrets)
			maps.Copy(cmd.Secrets, step.Secrets)
		}
	case plan.Reboot, plan.Call:
	}
	return cmd
}

// resolveSecrets replaces the names of secrets with their values for a node. Its
// error is one of those that mean that nothing was sent.
func (m *Manager) resolveSecrets(ctx context.Context, names backend.Secrets, node target.Node) (backend.Secrets, error) {
	values := backend.Secrets{}
	for _, variable := range slices.Sorted(maps.Keys(names)) {
		value, err := control.Call(ctx, m.runner.Env, callTimeout, func(ctx context.Context) (string, error) {
			return m.config.Secrets(ctx, names[variable], node)
		})
		if err != nil {
			kind := backend.ErrPermanent
			if errors.Is(err, backend.ErrThrottled) || errors.Is(err, backend.ErrUnreachable) || ctx.Err() != nil {
				kind = backend.ErrThrottled
			}
			return nil, fmt.Errorf("%w: secret %q: %s", kind, names[variable], err.Error())
		}
		values[variable] = value
	}
	return values, nil
}

// maskSecrets hides secrets in a result, whatever the executor has done about them.
func maskSecrets(r *plan.Result, secrets backend.Secrets) {
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if value != "" {
			pairs = append(pairs, value, "***")
		}
	}
	mask := strings.NewReplacer(pairs...).Replace
	r.Reason, r.Output = mask(r.Reason), mask(r.Output)
	for i, step := range r.Steps {
		r.Steps[i].Output, r.Steps[i].Error = mask(step.Output), mask(step.Error)
	}
}
