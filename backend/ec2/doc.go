// Package ec2 runs groups on Amazon EC2, and lists its instances as nodes.
//
// [Compute] launches through CreateFleet in instant mode, which answers at once
// with instance IDs and leaves nothing behind to manage them. A template's ID
// is the ID or name of a launch template, and its version defaults to
// $Default. Its Data may hold "image", an AMI to use in place of the launch
// template's. [Inventory] lists instances by tag.
//
// Both take a client from the host, which chooses the region, credentials and
// retry policy. Reads and idempotent changes follow that policy. A launch is
// sent once, since a retry that was refused would hide an earlier attempt that
// was not.
//
// The package is tested through the AWS SDK against moto and a scripted
// server. It has not been run against AWS.
package ec2
