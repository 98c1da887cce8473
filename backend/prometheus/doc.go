// Package prometheus reads metrics for alarms and scaling policies from
// Prometheus, or from any server that has its query API.
//
// A [backend.Metric] selects one stored series, whose raw samples are returned.
// Its namespace, if it has one, is joined to its name with an underscore, and
// its labels must match exactly. Names and labels are always sent as text,
// never as PromQL.
//
// For anything computed, such as a rate or a sum, give the expression a name in
// [Config.Queries] and use that name in the spec.
//
// An empty result, NaN and infinity give no samples, and an outage gives an
// error. A scaler treats them all as absent data, never as zero.
package prometheus
