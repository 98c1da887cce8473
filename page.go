package fleetkit

// Cursor is a place in a paged listing. The zero value asks for the first
// page. A cursor is plain text, valid on any replica and across restarts.
type Cursor string

// Page is one page of a listing.
type Page[T any] struct {
	// Items holds at most 100 entries. History comes newest first.
	Items []T
	// Next asks for the following page. It is empty on the last one.
	Next Cursor
}
