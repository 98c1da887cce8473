package ec2

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// EC2's limits on the tags of one instance. Lengths are in characters.
const (
	maxTags     = 50
	maxTagKey   = 128
	maxTagValue = 256
)

// imageKey is the one key of a template's Data that EC2 reads.
const imageKey = "image"

// CheckLaunch implements [backend.LaunchChecker]. The tags that a launch
// template adds count toward EC2's 50 as well, and are not known here.
func (c *Compute) CheckLaunch(req backend.LaunchRequest) error {
	return cmp.Or(checkTags(req.Tags), check.Each("Types", req.Types, func(_ int, choice backend.TypeChoice) error {
		err := check.That(choice.Template.ID != "", "Template.ID", "must be the ID or name of a launch template")
		for _, key := range slices.Sorted(maps.Keys(choice.Template.Data)) {
			err = cmp.Or(err, check.That(key == imageKey, "Template.Data", "%q is not read on EC2: put it in the launch template", key))
		}
		return err
	}))
}

func checkTags(tags map[string]string) error {
	err := check.That(len(tags) <= maxTags, "Tags", "there are %d with fleetkit's own, and EC2 allows %d", len(tags), maxTags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		err = cmp.Or(err,
			check.That(key != "" && utf8.RuneCountInString(key) <= maxTagKey, "Tags", "the key %q must have 1 to %d characters on EC2", key, maxTagKey),
			check.That(!strings.HasPrefix(strings.ToLower(key), "aws:"), "Tags", `the key %q begins with "aws:", which AWS reserves`, key),
			check.That(utf8.RuneCountInString(tags[key]) <= maxTagValue, "Tags", "the value of %q is longer than EC2's %d characters", key, maxTagValue),
		)
	}
	return err
}
