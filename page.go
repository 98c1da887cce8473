package fleetkit

import "iter"

// Cursor is a place in a paged listing. The zero value asks for the first
// page. A cursor is plain text, valid on any replica and across restarts.
type Cursor string

// Page is one page of a listing.
type Page[T any] struct {
	// Items holds at most 100 entries. History comes newest first.
	Items []T
	// Next asks for the following page. It is empty on the last one.
	Next Cursor
	// Pruned reports, on the last page of a history, that it had older entries
	// which are past their retention.
	Pruned bool `json:",omitzero"`
}

// All yields every item of a paged listing, fetching each page when it is
// needed. It ends after yielding an error.
func All[T any](list func(Cursor) (Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := Cursor(""); ; {
			page, err := list(cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			cursor = page.Next
			if cursor == "" {
				return
			}
		}
	}
}
