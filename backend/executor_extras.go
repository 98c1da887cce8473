package backend

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

var (
	// ErrReplaced means that the machine that answers for a node is not the one
	// that the command was bound to, so nobody can say whether it ran, or still
	// runs elsewhere. It is an [ErrNotFound].
	ErrReplaced = fmt.Errorf("the machine was replaced or re-imaged, or lost its records: %w", ErrNotFound)
	// ErrLoginRefused is an [ErrPermanent] that a machine also gives while it
	// boots, until its keys are installed. The caller may try again for a while,
	// at least ten seconds apart: OpenSSH blocks a client that fails more often.
	ErrLoginRefused = fmt.Errorf("%w: login refused", ErrPermanent)
)

// Feature is an optional field of a [Command].
type Feature string

// The features, one for each field.
const (
	FeatureUser    Feature = "running as another user"
	FeatureSecrets Feature = "secrets"
	FeatureFile    Feature = "files"
	FeatureReboot  Feature = "reboots"
)

// Supporter is an [Executor] that honours optional fields of a [Command]. Any
// other executor is never sent one.
type Supporter interface {
	// Supports always gives the same answer for a feature.
	Supports(feature Feature) bool
}

// CommandChecker is an [Executor] that can tell beforehand that a command could
// run on no node, so that a spec is refused when it is put.
type CommandChecker interface {
	// CheckCommand says what is wrong with the Document or the optional fields.
	// It does no I/O. Key, Node, Deadline, File.Open and the values of Secrets
	// may be unset.
	CheckCommand(cmd Command) error
}

// CheckCommand returns an error if cmd needs a [Feature] that the executor
// lacks, or if the executor is a [CommandChecker] and refuses it.
func CheckCommand(executor Executor, cmd Command) error {
	supporter, _ := executor.(Supporter)
	for _, feature := range cmd.features() {
		if supporter == nil || !supporter.Supports(feature) {
			return fmt.Errorf("the executor does not support %s", feature)
		}
	}
	if checker, ok := executor.(CommandChecker); ok {
		return checker.CheckCommand(cmd)
	}
	return nil
}

func (c Command) features() (features []Feature) {
	if c.User != "" {
		features = append(features, FeatureUser)
	}
	if len(c.Secrets) > 0 {
		features = append(features, FeatureSecrets)
	}
	if c.File != nil {
		features = append(features, FeatureFile)
	}
	if c.Reboot {
		features = append(features, FeatureReboot)
	}
	return features
}

// OutputFollower is an [Executor] that can show a command's output as it is printed.
type OutputFollower interface {
	// Follow writes the output so far to w, with secrets masked, then the rest
	// as it comes, and returns nil once the command has ended. It never starts
	// a command, and returns [ErrNotFound] for one that has not started or was
	// forgotten. It needs the command's Key, Node, Deadline and User.
	Follow(ctx context.Context, cmd Command, w io.Writer) error
}

// Secrets maps names of environment variables to values. Printing or logging it
// shows only the names.
type Secrets map[string]string

// Format implements [fmt.Formatter].
func (s Secrets) Format(f fmt.State, _ rune) { fmt.Fprint(f, slices.Sorted(maps.Keys(s))) }

// LogValue implements [slog.LogValuer].
func (s Secrets) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(s)) }

// MaxFileSize is the most bytes that a [File] may have.
const MaxFileSize = 1 << 30

var errFileSize = fmt.Errorf("the content is over %d bytes", MaxFileSize)

// File is a file to put on a node. It appears whole or not at all, and is not
// sent if the node has the same content. Missing directories are created.
type File struct {
	// Path is absolute.
	Path string
	// Mode holds permission bits, such as 0o640. Zero keeps those of the file
	// that is replaced, and gives a new one 0o644.
	Mode fs.FileMode `json:",omitzero"`
	// Owner and Group are names or numbers. Empty keeps those of the file that
	// is replaced, and gives a new one those of the command's user.
	Owner string `json:",omitzero"`
	Group string `json:",omitzero"`
	// SHA256 is the content's checksum, in hexadecimal. Other content is
	// refused. If it is empty, the source is read once more to compute it.
	SHA256 string `json:",omitzero"`
	// Open returns the content from its start. It may be called several times.
	Open func(ctx context.Context) (io.ReadCloser, error) `json:"-"`
}

// Copy writes the content to w, and returns its checksum. It fails if the
// content is over [MaxFileSize], or does not match a SHA256 that is set.
func (f *File) Copy(ctx context.Context, w io.Writer) (checksum string, err error) {
	source, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = source.Close() }()
	if file, ok := source.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > MaxFileSize {
			return "", errFileSize
		}
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(hash, w), io.LimitReader(source, MaxFileSize+1))
	checksum = hex.EncodeToString(hash.Sum(nil))
	switch {
	case err != nil:
		return "", err
	case size > MaxFileSize:
		return "", errFileSize
	case f.SHA256 != "" && !strings.EqualFold(f.SHA256, checksum):
		return "", fmt.Errorf("the content has SHA-256 %s, not %s", checksum, f.SHA256)
	}
	return checksum, nil
}
