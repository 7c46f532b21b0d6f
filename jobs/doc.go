// Package jobs describes how a transfer between tiers ended, and follows
// transfers on storage that has no completion callback.
//
// A [Result] is what the host passes to tiering.Job.Finish. A host that is told
// when a transfer ends needs nothing else from this package.
//
// A [Poller] is for storage that can only answer "which of these are done?".
// Make one per tier, start a transfer, and hand its id to [Poller.Submit]
// together with its tiering.Job. The poller asks about all open jobs in one
// call, often just after a change and less often while nothing happens. It
// finishes each job exactly once: with the back end's answer, or with an error
// on cancellation, time-out or [Poller.Close].
package jobs
