package admin

import (
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

func groupName(g fleet.Summary) string             { return g.Name }
func associationName(a association.Summary) string { return a.Name }
func scalerName(s scaling.Summary) string          { return s.Resource }

func (r *request) groups() (fleetkit.Page[fleet.Summary], error) {
	all, err := r.groupSummaries()
	return pageOf(all, r.cursor(), groupName), err
}

func (r *request) associations() (fleetkit.Page[association.Summary], error) {
	all, err := r.associationSummaries()
	return pageOf(all, r.cursor(), associationName), err
}

func (r *request) scalers() (fleetkit.Page[scaling.Summary], error) {
	all, err := r.scalerSummaries()
	return pageOf(all, r.cursor(), scalerName), err
}

func (r *request) groupSummaries() ([]fleet.Summary, error) {
	if r.Groups == nil {
		return nil, nil
	}
	all, err := r.Groups.Summaries(r.ctx)
	return matching(r, all, groupName), err
}

func (r *request) associationSummaries() ([]association.Summary, error) {
	if r.Associations == nil {
		return nil, nil
	}
	all, err := r.Associations.Summaries(r.ctx)
	return matching(r, all, associationName), err
}

func (r *request) scalerSummaries() ([]scaling.Summary, error) {
	if r.Scaler == nil {
		return nil, nil
	}
	all, err := r.Scaler.Summaries(r.ctx)
	return matching(r, all, scalerName), err
}

// matching keeps the items whose names hold the request's filter, in any case.
func matching[T any](r *request, items []T, name func(T) string) []T {
	filter := strings.ToLower(r.Params.Get("q"))
	if filter == "" {
		return items
	}
	return slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(strings.ToLower(name(item)), filter) })
}

// pageOf returns the page of a sorted list that starts at the name in the cursor.
func pageOf[T any](items []T, cursor fleetkit.Cursor, name func(T) string) fleetkit.Page[T] {
	from, _ := slices.BinarySearchFunc(items, string(cursor), func(item T, from string) int { return strings.Compare(name(item), from) })
	page := fleetkit.Page[T]{Items: append([]T{}, items[from:min(from+pageSize, len(items))]...)}
	if from+pageSize < len(items) {
		page.Next = fleetkit.Cursor(name(items[from+pageSize]))
	}
	return page
}
