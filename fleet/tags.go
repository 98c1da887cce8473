package fleet

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const tagPrefix = "fleetkit-"

// The tags on each node that a [Manager] or [Group] lists, beside [Spec.Tags].
const (
	// TagGroup holds the name of the group. At the provider the same key holds
	// a form of the name that matches [a-z0-9-]{1,63}.
	TagGroup = tagPrefix + "group"
	// TagZone holds the zone, if there is one.
	TagZone = tagPrefix + "zone"
)

// The tags by which instances are found at the provider, with TagGroup.
const (
	tagStore  = tagPrefix + "store"
	tagLaunch = tagPrefix + "launch"
)

var notTagText = regexp.MustCompile(`[^a-z0-9-]+`)

// groupTag returns name if every provider accepts it as a tag value, and
// otherwise something like it that a digest keeps distinct.
func groupTag(name string) string {
	slug := notTagText.ReplaceAllString(strings.ToLower(name), "-")
	if slug == name && len(name) <= 63 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.46s-%x", slug, sum[:8])
}
