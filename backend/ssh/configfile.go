package ssh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kevinburke/ssh_config"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxIncludeDepth is OpenSSH's limit.
const maxIncludeDepth = 16

// configFile is the directives of an OpenSSH client configuration, in order.
type configFile []directive

type directive struct {
	// name is as written, and keyword is in lower case.
	name, keyword string
	args          []string
	// place is the file and line.
	place string
	// included holds each file of an Include.
	included []configFile
}

var (
	// blockKeyword finds the directives that ssh_config would interpret itself.
	// It takes every word after "Match host" for a host, and fails on a whole
	// file for a Match that may not concern us, so these get a prefix that makes
	// them plain directives.
	blockKeyword = regexp.MustCompile(`(?im)^[ \t]*(host|match|include)\b`)
)

const plainPrefix = "plain-"

// loadConfigFile reads the file that [Config.ConfigFile] names.
func loadConfigFile(name string) (configFile, error) {
	if name != "" && name != "none" {
		return readConfigFile(name, 0)
	}
	defaults := userFiles("config")
	if name == "none" || len(defaults) == 0 {
		return nil, nil
	}
	if _, err := os.Stat(defaults[0]); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return readConfigFile(defaults[0], 0)
}

func readConfigFile(name string, depth int) (file configFile, err error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	parsed, err := ssh_config.DecodeBytes(blockKeyword.ReplaceAll(append(text, '\n'), []byte(plainPrefix+"$1")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	lines := strings.Split(string(text), "\n")
	for _, node := range parsed.Hosts[0].Nodes {
		line, ok := node.(*ssh_config.KV)
		if !ok {
			continue
		}
		d := newDirective(line, lines[line.Pos().Line-1], name)
		if len(d.args) == 0 || strings.ContainsFunc(d.name, notKeyword) {
			return nil, fmt.Errorf("%s: want a keyword and its value, not %q", d.place, d.name)
		}
		if d.keyword == "include" {
			if d.included, err = readIncluded(d, depth+1); err != nil {
				return nil, err
			}
		}
		file = append(file, d)
	}
	return file, nil
}

func notKeyword(r rune) bool { return r <= ' ' || r > 'z' }

// newDirective takes the arguments from the line as written, because ssh_config
// does not split them, and takes any # for a comment.
func newDirective(line *ssh_config.KV, written, file string) directive {
	name := strings.TrimPrefix(line.Key, plainPrefix)
	_, value, _ := strings.Cut(written, name)
	return directive{
		name: name, keyword: strings.ToLower(name), args: splitArguments(strings.TrimLeft(value, " \t=")),
		place: fmt.Sprintf("%s:%d", file, line.Pos().Line),
	}
}

var (
	quoting  = regexp.MustCompile(`\\[\\"' ]|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'`)
	argument = regexp.MustCompile(`(?:` + quoting.String() + `|\S)+`)
	escape   = regexp.MustCompile(`\\([\\"'])`)
)

// splitArguments follows OpenSSH's rules for quotes, backslashes and comments.
func splitArguments(value string) (args []string) {
	for _, arg := range argument.FindAllString(value, -1) {
		if arg[0] == '#' {
			break
		}
		args = append(args, quoting.ReplaceAllStringFunc(arg, func(part string) string {
			if part[0] == '\\' {
				return part[1:]
			}
			return escape.ReplaceAllString(part[1:len(part)-1], "$1")
		}))
	}
	return args
}

func readIncluded(d directive, depth int) (files []configFile, err error) {
	if depth > maxIncludeDepth {
		return nil, fmt.Errorf("%s: Include is nested over %d deep", d.place, maxIncludeDepth)
	}
	home, _ := os.UserHomeDir()
	paths := expander{tokens: map[string]string{"~/": home + "/", "%d": home}}
	for _, pattern := range paths.expand(d.args...) {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(home, ".ssh", pattern)
		}
		names, err := filepath.Glob(pattern)
		if err := errors.Join(err, paths.err); err != nil {
			return nil, fmt.Errorf("%s: %w", d.place, err)
		}
		for _, name := range names {
			// As in a shell, a wildcard leaves out hidden files, such as an editor's.
			hidden := strings.HasPrefix(filepath.Base(name), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
			if info, err := os.Stat(name); hidden || err != nil || info.IsDir() {
				continue
			}
			file, err := readConfigFile(name, depth)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// has reports whether one of the keywords is given for any host.
func (f configFile) has(keywords ...string) bool {
	return slices.ContainsFunc(f, func(d directive) bool {
		return slices.Contains(keywords, d.keyword) || slices.Concat(d.included...).has(keywords...)
	})
}
