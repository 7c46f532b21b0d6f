// Package workload supplies requests for a KV cache: from a trace or from a
// seeded generator, at their own pace or a multiple of it.
package workload

import "github.com/tierstat/tierstat/internal/trace"

// Request is one prompt. Its Keys belong to the caller.
type Request = trace.Request

// Source yields requests in order of arrival, then io.EOF. It is not safe for
// concurrent use.
type Source interface {
	Next() (Request, error)
}
