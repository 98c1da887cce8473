package shell

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

const (
	maxScript = 1 << 20
	// maxSecret is under Linux's limit for one environment variable.
	maxSecret = 120 << 10
)

var (
	keyPattern      = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
	machinePattern  = regexp.MustCompile(`^[!-~]*$`)
	accountPattern  = regexp.MustCompile(`^(\w[\w.@-]{0,127}\$?)?$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	checksumPattern = regexp.MustCompile(`^([0-9A-Fa-f]{64})?$`)
	windowsLineEnd  = regexp.MustCompile(`\r+(\n|$)`)
)

// Supports implements [backend.Supporter].
func (e *Executor) Supports(feature backend.Feature) bool {
	switch feature {
	case backend.FeatureUser, backend.FeatureSecrets, backend.FeatureFile:
		return true
	case backend.FeatureReboot:
		return e.Reboot != ""
	}
	return false
}

// CheckCommand implements [backend.CommandChecker].
func (e *Executor) CheckCommand(cmd backend.Command) error {
	if err := cmp.Or(checkAccount("User", cmd.User), checkSecrets(cmd.Secrets)); err != nil {
		return err
	}
	switch {
	case cmd.Reboot:
		return cmp.Or(
			check.That(e.Reboot != "", "Reboot", "this executor never reboots a machine"),
			check.That(cmd.File == nil, "Reboot", "cannot be combined with File"))
	case cmd.File != nil:
		return check.Under("File", checkFile(cmd.File))
	}
	return check.Under("Document", checkDocument(cmd.Document))
}

// checkIdentity checks what every call about a command needs.
func checkIdentity(cmd backend.Command) error {
	return permanent(cmp.Or(
		check.That(keyPattern.MatchString(cmd.Key), "Key", "%q does not match %s", cmd.Key, keyPattern),
		check.That(!cmd.Deadline.IsZero(), "Deadline", "is required"),
		check.That(machinePattern.MatchString(cmd.Machine), "Machine", "%q is not a name that Bind was given", cmd.Machine),
		checkNoNUL("Node.ID", cmd.Node.ID),
		checkAccount("User", cmd.User)))
}

func permanent(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", backend.ErrPermanent, err)
}

func checkDocument(doc backend.Document) error {
	if doc.Name != backend.ShellScript {
		return fleetkit.Invalid("Name", "is %q, and only %q can be run", doc.Name, backend.ShellScript)
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Parameters)) {
		if err := check.OneOf("Parameters", name, "commands", "workingDirectory"); err != nil {
			return err
		}
	}
	lines, dirs := doc.Parameters["commands"], doc.Parameters["workingDirectory"]
	script := strings.Join(lines, "\n")
	return check.Under("Parameters", cmp.Or(
		check.That(len(lines) > 0, "commands", "is required"),
		check.That(len(script) <= maxScript, "commands", "is over %d bytes", maxScript),
		checkNoNUL("commands", script),
		check.That(len(dirs) <= 1, "workingDirectory", "takes one value"),
		checkNoNUL("workingDirectory", strings.Join(dirs, ""))))
}

// scriptOf returns a document's script, with the line ends that sh expects and
// no byte order mark.
func scriptOf(doc backend.Document) string {
	script := strings.TrimPrefix(strings.Join(doc.Parameters["commands"], "\n"), "\uFEFF")
	if !strings.Contains(script, "\n") {
		return strings.ReplaceAll(script, "\r", "\n")
	}
	return windowsLineEnd.ReplaceAllString(script, "$1")
}

func checkFile(f *backend.File) error {
	return cmp.Or(
		check.That(path.IsAbs(f.Path) && !strings.HasSuffix(f.Path, "/"), "Path", "%q is not the absolute path of a file", f.Path),
		check.Text("Path", f.Path, 4096),
		check.That(f.Mode&^(0o7777|fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky) == 0, "Mode", "%v is not a set of permissions", f.Mode),
		checkAccount("Owner", f.Owner),
		checkAccount("Group", f.Group),
		check.That(checksumPattern.MatchString(f.SHA256), "SHA256", "%q is not 64 hexadecimal digits", f.SHA256))
}

func checkSecrets(secrets backend.Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		err := cmp.Or(
			check.That(variablePattern.MatchString(name), "Secrets", "%q is not the name of an environment variable", name),
			check.That(len(secrets[name]) <= maxSecret, "Secrets."+name, "is over %d bytes", maxSecret),
			checkNoNUL("Secrets."+name, secrets[name]))
		if err != nil {
			return err
		}
	}
	return nil
}

func checkAccount(field, name string) error {
	return check.That(accountPattern.MatchString(name), field, "%q is not the name of a user or group", name)
}

func checkNoNUL(field, text string) error {
	return check.That(!strings.ContainsRune(text, 0), field, "has a NUL byte, which a shell cannot take")
}
