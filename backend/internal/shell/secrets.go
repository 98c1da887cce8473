package shell

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/fleetkit/fleetkit/backend"
)

// minFragment is the shortest part of a secret that is masked by itself.
const minFragment = 4

// echoEscapes does what the echo of some shells does to backslashes.
var echoEscapes = strings.NewReplacer(`\\`, `\`, `\a`, "\a", `\b`, "\b", `\e`, "\x1b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v")

// secretFunctions returns the part of a request that supervisor.sh expects for
// secrets. Output is masked on the node, so that none reaches its disk.
func secretFunctions(secrets backend.Secrets) string {
	if len(secrets) == 0 {
		return "masked="
	}
	var text strings.Builder
	text.WriteString("export_secrets() { ")
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		fmt.Fprintf(&text, "export %s=%s; ", name, quote(secrets[name]))
	}
	text.WriteString("}; hide_secrets() { :; ")
	for _, mask := range masks(secrets) {
		fmt.Fprintf(&text, "hide %s; ", quote(mask))
	}
	return text.String() + "}; masked=1"
}

// masks returns the texts to hide in each line of output, longest first. Beside
// whole values they are the parts that are left when a value has several lines,
// is split into words, is quoted by set -x, or is changed by echo.
func masks(secrets backend.Secrets) []string {
	var values, texts []string
	for _, value := range secrets {
		values = append(values, value, echoEscapes.Replace(value))
	}
	for _, value := range values {
		value = strings.TrimSpace(value)
		if value != "" && !strings.Contains(value, "\n") {
			texts = append(texts, value)
		}
		lines := strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
		fragments := strings.FieldsFunc(value, func(r rune) bool {
			return r <= ' ' || r >= unicode.MaxASCII || strings.ContainsRune(`'"\`, r)
		})
		texts = append(texts, slices.DeleteFunc(append(lines, fragments...), func(s string) bool {
			return len(strings.TrimSpace(s)) < minFragment
		})...)
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(texts)
}
