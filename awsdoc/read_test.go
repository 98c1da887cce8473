package awsdoc_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/awsdoc"
)

func read(documents ...string) (awsdoc.Specs, error) {
	var readers []io.Reader
	for _, d := range documents {
		readers = append(readers, strings.NewReader(d))
	}
	return awsdoc.Read(readers...)
}

func mustRead(t *testing.T, documents ...string) awsdoc.Specs {
	t.Helper()
	specs, err := read(documents...)
	require.NoError(t, err)
	return specs
}

func notApplied(specs awsdoc.Specs) (fields []string) {
	for _, note := range specs.NotApplied {
		fields = append(fields, note.Field)
	}
	return fields
}

// assertRefused checks that each document, after base, is refused with its message.
func assertRefused(t *testing.T, base string, cases map[string]string, also ...error) {
	t.Helper()
	for document, message := range cases {
		_, err := read(base + document)
		assert.ErrorContains(t, err, message, document)
		for _, want := range append(also, fleetkit.ErrInvalid) {
			assert.ErrorIs(t, err, want, document)
		}
	}
}

const smallGroup = `{"AutoScalingGroupName": "wéb", "MinSize": 1, "MaxSize": 10}`

func TestEverySpellingOfADocumentReadsAlike(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(smallGroup)
	require.NoError(t, err)
	want := mustRead(t, smallGroup)
	for name, document := range map[string]string{
		"byte-order mark": "\ufeff" + smallGroup + "\r\n",
		"UTF-16":          utf16,
		"quoted numbers":  `{"AutoScalingGroupName": "w\u00e9b", "MinSize": "1", "MaxSize": 1.0e1}`,
		"nulls":           `{"AutoScalingGroupName": "wéb", "MinSize": 1, "MaxSize": 10, "Tags": null, "LaunchTemplate": null}`,
		"same key twice":  `{"AutoScalingGroupName": "wéb", "MinSize": 1, "MaxSize": 10, "MinSize": 1}`,
		"list":            "[" + smallGroup + "]",
		"described":       `{"AutoScalingGroups": [` + smallGroup + `], "NextToken": null}`,
		"repeated":        smallGroup + smallGroup,
		"YAML":            "# sizes\r\n---\r\nAutoScalingGroupName: wéb\r\nMinSize: 1\r\nMaxSize: 010\r\n---\r\n",
		"YAML merge":      "<<: {MinSize: 5, MaxSize: 10}\nAutoScalingGroupName: wéb\nMinSize: 1",
	} {
		got, err := read(document)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestEveryDocumentOfAFileIsRead(t *testing.T) {
	other := strings.Replace(smallGroup, "wéb", "db", 1)
	assert.Len(t, mustRead(t, smallGroup+"\n"+other).Groups, 2)
	assert.Len(t, mustRead(t, "---\n"+smallGroup+"\n---\n"+other).Groups, 2)
}

func TestMalformedInputIsRefusedWithItsPosition(t *testing.T) {
	assertRefused(t, "", map[string]string{
		" \n":                                    "document 1: is empty",
		"{\n\"MinSize\": 1,\n\"MinSize\": 2}":    "document 1:3: MinSize: is given twice, first on line 2",
		"MinSize: 1\nMinSize: 2":                 "document 1:2: MinSize: is given twice",
		smallGroup + "\ntrailing":                "document 1:2: not valid JSON",
		smallGroup + "}":                         "a bracket too many",
		smallGroup + "\n{}":                      "document 1:2: this is not an association",
		smallGroup[:30]:                          "ends too soon",
		"{\n// why\n}":                           "document 1:2: not valid JSON",
		"{\n\"Name\": \"caf\xe9\"}":              "document 1:2: is not UTF-8",
		"```json\n{}\n```":                       "Markdown fence",
		"Tags:\n\t- a":                           "not tabs",
		"a: [":                                   "yaml:",
		"just words":                             "this is not an association",
		`{"AutoScalingGroup": []}`:               "did you mean AutoScalingGroups?",
		`{"autoScalingGroupName": "a"}`:          "did you mean AutoScalingGroupName?",
		`{"Reservations": []}`:                   "this is not an association",
		"Name: !Ref Document":                    "CloudFormation",
		"Resources: {A: {Type: AWS::A::B}}":      "aws ssm describe-association",
		"MinSize: 1\nMaxsize: 2":                 "document 1:2: Maxsize: unknown field; did you mean MaxSize?",
		smallGroup + `{"MinSize":0,"MaxSize":1}`: "AutoScalingGroupName: is missing",
		smallGroup + strings.Replace(smallGroup, "10", "11", 1): `the group "wéb" is declared differently at document 1:1`,
	})
	assertRefused(t, "AutoScalingGroupName: web\nMinSize: 0\nMaxSize: ", map[string]string{
		"1.5": "not a whole number", "1e99": "not a whole number", "-1": "not a whole number",
		"1,000": "not a number", "0x10": "not a number", ".inf": "not a number", "NaN": "not a number", "[1]": "not a list",
	})
}

func TestErrorNamesTheFieldForAProgram(t *testing.T) {
	_, err := read(`{"AutoScalingGroups": [{"MinSize": 0, "Tags": [{"Kye": "a"}]}]}`)
	field, ok := errors.AsType[*fleetkit.FieldError](err)
	require.True(t, ok)
	assert.Equal(t, "AutoScalingGroups[0].Tags[0].Kye", field.Field)

	_, err = awsdoc.ReadFiles(filepath.Join(t.TempDir(), "absent"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestOversizedInputIsRefused(t *testing.T) {
	_, err := awsdoc.Read(endless{})
	assert.ErrorIs(t, err, fleetkit.ErrLimit)
	mustRead(t, smallGroup+strings.Repeat(" ", 16<<20-len(smallGroup)))

	bomb := func(seed string) string {
		text := []byte("a0: &a0 " + seed + "\n")
		for i := range 12 {
			text = fmt.Appendf(text, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		return string(text)
	}
	for name, document := range map[string]string{
		"many aliases": bomb("x"),
		"long aliases": bomb(strings.Repeat("x", 1<<16)),
		"alias cycle":  "a: &a [*a]",
		"deep":         strings.Repeat("[", 1<<20),
		"dense YAML":   "a: [" + strings.Repeat("0,", 4<<20) + "]",
	} {
		_, err := read(document)
		assert.ErrorIs(t, err, fleetkit.ErrLimit, name)
	}
}

func TestReadingStopsAtTheFirstBadDocument(t *testing.T) {
	_, err := read(`{"AutoScalingGroups": [{}, {"Misspelt": 1}]}`)
	assert.ErrorContains(t, err, "AutoScalingGroups[0].AutoScalingGroupName: is missing")
}

func TestPartOfAListingIsNoted(t *testing.T) {
	specs := mustRead(t, `{"ScalingPolicies": [], "NextToken": "more"}`)
	assert.Equal(t, []string{"NextToken"}, notApplied(specs))
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{smallGroup, fullGroup, fullAssociation, associationSkeleton, bareSteps, strings.Join(poolDocuments, "\n---\n")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		specs, err := read(document)
		if err != nil {
			require.ErrorIs(t, err, fleetkit.ErrInvalid)
			return
		}
		for _, spec := range specs.Associations {
			require.NoError(t, spec.Validate())
		}
		for _, spec := range specs.Groups {
			require.NoError(t, spec.Validate())
		}
		for _, spec := range specs.Scaling {
			for _, policy := range spec.Policies {
				require.NoError(t, policy.Validate())
			}
		}
		require.Equal(t, specs, mustRead(t, document))
	})
}
