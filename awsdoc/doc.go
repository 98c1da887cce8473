// Package awsdoc reads the documents of AWS State Manager, Run Command, EC2 Auto
// Scaling, Application Auto Scaling and CloudWatch alarms into fleetkit's specs.
// It never calls AWS.
//
// A document is JSON or YAML: what the AWS CLI takes as --cli-input-json, or
// what its describe and list commands print. [ReadFiles] and [Read] tell the
// kinds apart by their fields, and a file may hold several. Empty strings and
// lists count as absent, as in a skeleton that was partly filled in.
//
// No setting is dropped silently. Each field is one of:
//
//   - applied: it becomes part of a spec;
//   - status, such as a creation time, which is passed over;
//   - meaningful only inside AWS, such as a role, and listed in
//     [Specs.NotApplied];
//   - misspelt, given twice or unsupported, which is an error that names it.
//
// AWS describes the scaling of one resource in separate documents: a target,
// policies, alarms and scheduled actions. Read them in one call, in any order,
// and they are joined into one spec. So are an association and the [Command]
// document that it names.
package awsdoc
