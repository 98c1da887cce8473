package target

// Node is a machine that can be targeted.
type Node struct {
	// ID is unique within an inventory.
	ID   string
	Tags map[string]string `json:",omitempty"`
	// Type is the kind of machine, to which a [Group] can be limited.
	Type string `json:",omitzero"`
	// Address tells an executor how to reach the node.
	Address string `json:",omitzero"`
	// Offline marks a node that cannot run commands now.
	Offline bool `json:",omitzero"`
}

// Group is a resource group: a named set of nodes, given as a tag query or as
// a list of members. With neither, it is empty.
type Group struct {
	Name string
	// Tags selects the nodes that have every key, each with one of its values.
	// A key without values accepts any.
	Tags map[string][]string `json:",omitempty"`
	// Members lists node IDs. It excludes Tags.
	Members []string `json:",omitempty"`
	// Types, if not empty, limits the group to nodes of these types.
	Types []string `json:",omitempty"`
}
