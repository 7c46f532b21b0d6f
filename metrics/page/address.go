package page

import (
	"maps"
	"net/url"
)

// address is a page's query, which holds every choice so that a link can be shared.
// Links change nothing else, so they work under any path and keep a proxy's own fields.
type address url.Values

// The fields, besides engineKind and fleetKind.
const windowField, sortField, findField, pageField = "window", "sort", "find", "page"

func (a address) get(field string) string { return url.Values(a).Get(field) }

// with returns a copy in which a field has another value.
func (a address) with(field, value string) address {
	changed := address{}
	maps.Copy(changed, a)
	changed[field] = []string{value}
	return changed
}

func (a address) without(fields ...string) address {
	changed := maps.Clone(a)
	for _, field := range fields {
		delete(changed, field)
	}
	return changed
}

func (a address) String() string { return url.Values(a).Encode() }

func (a address) subject() subject {
	for _, kind := range []string{engineKind, fleetKind} {
		if url.Values(a).Has(kind) {
			return subject{kind, a.get(kind)}
		}
	}
	return subject{}
}
