// Package withdrawal tells a store that the host took back from one that the
// tier failed. The tracker and the detector must agree on it.
package withdrawal

import (
	"context"
	"errors"
	"time"
)

// limit is the wait after which a cancellation is the host's time-out.
const limit = 100 * time.Millisecond

// Is reports whether a store was cancelled too soon to say anything of its tier.
func Is(took time.Duration, err error) bool { return err != nil && took < limit && cancelled(err) }

func cancelled(err error) bool {
	defer func() { _ = recover() }() // Unwrap panics on a nil pointer in an error
	return errors.Is(err, context.Canceled)
}
