package awsdoc_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/fleetkit/fleetkit/awsdoc"
)

func ExampleRead() {
	specs, err := awsdoc.Read(strings.NewReader(`
AutoScalingGroupName: web
MinSize: 2
MaxSize: 10
LaunchTemplate: {LaunchTemplateName: web}
TargetGroupARNs: ["arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0a1b"]
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, note := range specs.NotApplied {
		fmt.Println(note)
	}
	group := specs.Groups[0]
	fmt.Println(group.Name, group.Min, group.Max, group.Template.ID)
	// Output:
	// document 1:6: TargetGroupARNs is not applied: it has meaning only inside AWS
	// web 2 10 web
}

// A bare policy configuration names no resource and has no bounds, so the
// caller supplies them.
func ExampleRead_fragment() {
	specs, err := awsdoc.Read(strings.NewReader(`{
		"TargetValue": 75,
		"PredefinedMetricSpecification": {"PredefinedMetricType": "WorkSpacesAverageUserSessionsCapacityUtilization"}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	spec := specs.Scaling[0]
	spec.Resource, spec.Min, spec.Max = "desktops", 2, 500
	fmt.Println(spec.Policies[0].Info().Name, spec.Validate())
	// Output: track utilization <nil>
}

func ExampleRead_misspelling() {
	_, err := awsdoc.Read(strings.NewReader(`
Name: AWS-RunShellScript
Parameters: {commands: [uptime]}
Targets:
  - Key: tag:env
    Value: [prod]
`))
	fmt.Println(err)
	// Output: document 1:6: Targets[0].Value: unknown field; did you mean Values?
}
