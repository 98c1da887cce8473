// Package admin is an operator's page for the managers that a host has. It shows
// what needs attention and why, and offers the actions that an operator needs. It
// cannot put a spec, so it is no way to run new commands.
//
// Mount it under any prefix that ends in a slash:
//
//	mux.Handle("/fleet/", admin.Handler{Groups: groups, Scaler: scaler, Authorize: admin.Loopback})
//
// Each page and action is also JSON, under "api/". docs/admin.md lists them.
// Pages are rendered on the server, and fetch nothing from elsewhere.
package admin
