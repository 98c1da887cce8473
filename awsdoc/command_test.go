package awsdoc_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

const upgrade = `
schemaVersion: 2.2
description: Upgrade some packages.
parameters:
  channel: {type: String, allowedValues: [stable, edge]}
  version: {type: String, default: "", allowedPattern: '^[0-9.]*$', maxChars: 8}
  extra: {type: StringList, default: [], maxItems: 2}
  limit: {type: Integer, default: 600}
  verify: {type: Boolean, default: false}
mainSteps:
- action: aws:runPowerShellScript
  name: windows
  precondition: {StringEquals: [platformType, Windows]}
  inputs: {runCommand: [choco upgrade], anything: goes}
- action: aws:runShellScript
  name: upgrade
  precondition: {StringEquals: [platformType, Linux]}
  inputs:
    runCommand: ["upgrade --{{channel}} '{{ version }}'", "{{ extra }}", "docker ps --format '{{.ID}} {{ other }}'"]
    timeoutSeconds: "{{ limit }}"
    workingDirectory: /opt/{{channel}}
    onFailure: exit
- action: aws:runShellScript
  name: verify
  precondition: {StringEquals: ["{{ verify }}", "true"]}
  inputs: {runCommand: "check {{ extra }}", onSuccess: exit, onFailure: successAndExit}
- action: aws:runShellScript
  name: clean
  inputs: {runCommand: [clean], finallyStep: true}
`

const runUpgrade = "Name: Upgrade\nMaxConcurrency: 1\nInstanceId: i-1\nParameters: "

func script(step association.Step) []string { return step.Run.Parameters["commands"] }

func TestAssociationGetsTheStepsOfItsDocument(t *testing.T) {
	specs := mustRead(t, upgrade, runUpgrade+"{channel: [edge], extra: [sync, '{{ channel }}'], verify: true}")
	spec := specs.Associations[0]
	require.NoError(t, spec.Validate())
	assert.Zero(t, spec.Document)
	assert.Equal(t, []string{"mainSteps[0]"}, notApplied(specs))
	require.Len(t, spec.Steps, 3)

	first, verify, clean := spec.Steps[0], spec.Steps[1], spec.Steps[2]
	assert.Equal(t, []string{"upgrade --edge ''", "sync", "{{ channel }}", "docker ps --format '{{.ID}} {{ other }}'"}, script(first))
	assert.Equal(t, []string{"/opt/edge"}, first.Run.Parameters["workingDirectory"])
	assert.Equal(t, 10*time.Minute, first.Timeout)
	assert.Equal(t, association.Abort, first.OnFailure)
	assert.Equal(t, map[int]association.Then{168: association.Finish, 169: association.Abort}, first.OnExit)
	assert.Equal(t, []string{`check ["sync","{{ channel }}"]`}, script(verify))
	assert.Equal(t, []association.Then{association.Finish, association.Finish}, []association.Then{verify.OnSuccess, verify.OnFailure})
	assert.Equal(t, association.Always, clean.When)
	assert.Equal(t, association.FailAndContinue, clean.OnFailure)
}

func TestAStepThatIsOnlyAnEmptyListDoesNothing(t *testing.T) {
	steps, err := mustRead(t, "schemaVersion: '2.2'\nparameters: {before: {type: StringList, default: []}}\n"+
		"mainSteps: [{name: a, action: 'aws:runShellScript', inputs: {runCommand: ['{{ before }}']}}]").Commands[0].Steps(nil)
	require.NoError(t, err)
	assert.Equal(t, []string{""}, script(steps[0]))
}

func TestDocumentReadAloneTakesParametersLater(t *testing.T) {
	command := mustRead(t, upgrade).Commands[0]
	steps, err := command.Steps(map[string][]string{"channel": {"stable"}})
	require.NoError(t, err)
	require.Len(t, steps, 2, "verify is false by default")
	assert.Len(t, script(steps[0]), 2)

	_, err = command.Steps(nil)
	assert.ErrorContains(t, err, "Parameters.channel: is missing")
	_, err = awsdoc.Command{}.Steps(nil)
	assert.ErrorIs(t, err, fleetkit.ErrInvalid)
}

func TestBadParametersAreRefusedByName(t *testing.T) {
	assertRefused(t, upgrade+"---\n"+runUpgrade, map[string]string{
		"{}":                                       "Parameters.channel: is missing",
		"{channel: Edge}":                          `Parameters.channel: "Edge" is not one of the allowedValues, stable, edge`,
		"{channel: [edge, stable]}":                "Parameters.channel: takes one value",
		"{channel: edge, chanel: edge}":            "Parameters.chanel: is not a parameter of Upgrade",
		"{channel: edge, version: '1; reboot'}":    "Parameters.version: \"1; reboot\" does not match the allowedPattern",
		"{channel: edge, version: 1.2.3.4.5}":      "maxChars is 8",
		"{channel: edge, extra: [a, b, c]}":        "maxItems is 2",
		"{channel: edge, limit: soon}":             "is not of the type Integer",
		"{channel: edge, limit: 0}":                "timeoutSeconds: \"0\" is not a whole number",
		"{channel: edge, verify: maybe}":           "is not of the type Boolean",
		"{channel: edge, extra: '{{ssm:/a/key}}'}": "Parameter Store",
	})
}

func TestWhatADocumentCannotDoIsRefusedByName(t *testing.T) {
	assertRefused(t, "", map[string]string{
		"schemaVersion: '0.3'\nassumeRole: a\nmainSteps: []":                                                             `schemaVersion: unsupported operation`,
		"schemaVersion: '1.2'\nruntimeConfig: {}":                                                                        `"1.2"`,
		"schemaVersion: '2.2'\nmainSteps: [{name: a, action: 'aws:downloadContent', inputs: {sourceType: S3}}]":          "aws:downloadContent",
		"schemaVersion: '2.2'\nmainSteps: [{name: a, action: b, precondition: {StringEquals: [Windows, platformType]}}]": "other than Linux",
		"Name: a\nDocumentType: Automation\nContent: x":                                                                  "Automation",
	}, errors.ErrUnsupported)
	assertRefused(t, "schemaVersion: '2.2'\nmainSteps:\n- action: aws:runShellScript\n  name: a\n", map[string]string{
		"  inputs: {runCommands: [a]}":                                                                  "did you mean runCommand?",
		"  inputs: {runCommand: a}\n  precondition: {StringEquals: [a, b]}":                             "must compare platformType or a parameter",
		"  inputs: {runCommand: a}\n  precondition: {StringLike: [a, b]}":                               "StringLike: unknown field",
		"  inputs: {runCommand: a}\n- {action: 'aws:runShellScript', name: a, inputs: {runCommand: b}}": "given twice",
	})
}

func TestAValueInTheEnvironmentStaysText(t *testing.T) {
	command := mustRead(t, `
schemaVersion: "2.2"
parameters: {message: {type: String, interpolationType: ENV_VAR}}
mainSteps:
- action: aws:runShellScript
  name: say
  inputs:
    runCommand:
    - |
      #!/bin/sh
      printf '%s|%s' "{{ message }}" "$SSM_message"`).Commands[0]
	const message = "it's \"$(echo run)\"\n`echo run`"
	steps, err := command.Steps(map[string][]string{"message": {message}})
	require.NoError(t, err)
	assert.Equal(t, "#!/bin/sh", script(steps[0])[0])
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "sh", "apt-get install dash"), "-c", strings.Join(script(steps[0]), "\n")).Output()
	require.NoError(t, err)
	assert.Equal(t, message+"|"+message, string(out))
}

func TestDocumentsAreMatchedByName(t *testing.T) {
	const other = "schemaVersion: '2.2'\nmainSteps: [{name: other, action: 'aws:runShellScript', inputs: {runCommand: a}}]"
	printed, err := json.Marshal(map[string]string{"Name": "Upgrade", "DocumentType": "Command", "Status": "Active", "Content": upgrade})
	require.NoError(t, err)
	dir := t.TempDir()
	var paths []string
	for name, text := range map[string]string{
		"printed.json": string(printed), "Other.yaml": other, "unused.yaml": other,
		"a.yaml": runUpgrade + "{channel: edge}", "b.yaml": "Name: Other\nMaxConcurrency: 1\nInstanceId: i-1",
	} {
		paths = append(paths, filepath.Join(dir, name))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], []byte(text), 0o600))
	}
	specs, err := awsdoc.ReadFiles(paths...)
	require.NoError(t, err)
	for _, spec := range specs.Associations {
		assert.Equal(t, strings.ToLower(spec.Name), spec.Steps[0].Name)
	}
	assert.ElementsMatch(t, []string{"mainSteps[0]", "mainSteps"}, notApplied(specs))
}

func TestParametersCannotExpandWithoutBound(t *testing.T) {
	command := mustRead(t, "schemaVersion: '2.2'\nparameters: {a: {type: String}}\n"+
		"mainSteps: [{name: a, action: 'aws:runShellScript', inputs: {runCommand: '"+strings.Repeat("{{a}}", 10_000)+"'}}]").Commands[0]
	_, err := command.Steps(map[string][]string{"a": {strings.Repeat("x", 1<<20)}})
	assert.ErrorIs(t, err, fleetkit.ErrLimit)
}

func TestAbsentConcurrencyIsNotedAndALackingFeatureComesFirst(t *testing.T) {
	specs := mustRead(t, "Name: a\nInstanceId: i-1")
	require.Equal(t, []string{"MaxConcurrency"}, notApplied(specs))
	assert.Contains(t, specs.NotApplied[0].Reason, "50")
	assertRefused(t, "Name: a\n", map[string]string{
		"TargetLocations: [{Accounts: ['1'], Regions: [eu-west-1]}]": "TargetLocations",
		"TargetMaps: [{a: [b]}]\nNewField: 1":                        "TargetMaps",
	}, errors.ErrUnsupported)
}
