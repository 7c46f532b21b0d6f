package jobs

import (
	"cmp"
	"fmt"
	"time"
)

// Config tunes a [Poller]. A zero field takes its default.
type Config struct {
	// MinInterval is the pause before a round just after a job was submitted or
	// reported done. It caps the rate of back-end calls. The default is 5 ms, or
	// MaxInterval if that is less.
	MinInterval time.Duration
	// MaxInterval is the pause that rounds slow to while nothing changes or the
	// back end fails. The default is 250 ms, or MinInterval if that is more.
	MaxInterval time.Duration
	// CallTimeout limits one back-end call. The default is 5 s.
	CallTimeout time.Duration
	// JobTimeout is how long a job may stay open before it fails with
	// [ErrTimeout]. The default is 10 minutes. For a shorter limit on one job,
	// give its context a deadline.
	JobTimeout time.Duration
	// MaxOpen is the number of open jobs beyond which a new one fails with
	// [ErrFull]. The default is 1,048,576.
	MaxOpen int
}

func (c Config) withDefaults() Config {
	c.MaxInterval = cmp.Or(c.MaxInterval, max(250*time.Millisecond, c.MinInterval))
	c.MinInterval = cmp.Or(c.MinInterval, min(5*time.Millisecond, max(c.MaxInterval, 0)))
	c.CallTimeout = cmp.Or(c.CallTimeout, 5*time.Second)
	c.JobTimeout = cmp.Or(c.JobTimeout, 10*time.Minute)
	c.MaxOpen = cmp.Or(c.MaxOpen, 1<<20)
	return c
}

func (c Config) validate() error {
	switch {
	case c.MinInterval < 0:
		return fmt.Errorf("jobs: MinInterval is negative: %v", c.MinInterval)
	case c.MaxInterval < c.MinInterval:
		return fmt.Errorf("jobs: MaxInterval %v is below MinInterval %v", c.MaxInterval, c.MinInterval)
	case c.CallTimeout < 0:
		return fmt.Errorf("jobs: CallTimeout is negative: %v", c.CallTimeout)
	case c.JobTimeout < 0:
		return fmt.Errorf("jobs: JobTimeout is negative: %v", c.JobTimeout)
	case c.MaxOpen < 0:
		return fmt.Errorf("jobs: MaxOpen is negative: %d", c.MaxOpen)
	}
	return nil
}
