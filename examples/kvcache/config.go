package kvcache

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"time"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/tiering"
)

const maxChunkBytes = 1 << 30

// Config describes a cache. Start from [DefaultConfig].
type Config struct {
	// PrimaryChunks and DiskChunks are the tiers' capacities. With zero
	// DiskChunks there is no disk tier.
	PrimaryChunks, DiskChunks int
	ChunkBytes                int
	// Dir is the existing folder in which the cache makes its own. Empty means
	// the system's temporary folder.
	Dir string
	// Backpressure sheds stores while the disk is slow, hung or full.
	Backpressure bool
	// TimeOneIn is the tracker's option of that name.
	TimeOneIn int
	// Synchronous makes a request wait for all of its jobs, so that counts
	// repeat exactly when requests come one at a time.
	Synchronous bool
	// Patience is how long a request waits for a job that it needs before it
	// goes on without. Each MiB adds 10 ms.
	Patience time.Duration
	// JobTimeout is how long a job stays in flight before it fails.
	JobTimeout time.Duration
	// TTL is how long a chunk that no request names is kept; zero is for ever.
	TTL time.Duration `json:",omitempty"`
	// Fleet is the tracker's option of that name.
	Fleet *tiering.Fleet `json:"-"`
	// Faults injects trouble into the disk.
	Faults FaultPlan
	// OnJobFailure, if set, is told why each failed "promotion" or "cascade"
	// failed. It may be called from several goroutines, and must not wait.
	OnJobFailure func(kind string, err error) `json:"-"`
}

// DefaultConfig returns a cache small enough for any machine: 2.5 MB of chunks
// in RAM, and up to 205 MB on disk.
func DefaultConfig() Config {
	return Config{
		PrimaryChunks: 2500,
		DiskChunks:    200_000,
		ChunkBytes:    1024,
		Backpressure:  true,
		TimeOneIn:     1,
		Patience:      time.Second,
		JobTimeout:    2 * time.Minute,
		Faults:        FaultPlan{SlowDelay: 200 * time.Millisecond},
	}
}

// RegisterFlags binds a flag to every setting but Synchronous. The fields'
// present values are the defaults.
func (c *Config) RegisterFlags(flags *flag.FlagSet) {
	flags.IntVar(&c.PrimaryChunks, "primary-chunks", c.PrimaryChunks, "chunks that fit in RAM; fewer by default if they would pass 1 GiB")
	flags.IntVar(&c.DiskChunks, "disk-chunks", c.DiskChunks, "chunks that fit on disk; 0 for no disk tier; fewer by default if they would pass 8 GiB")
	flags.IntVar(&c.ChunkBytes, "chunk-bytes", c.ChunkBytes, "size of a chunk")
	flags.StringVar(&c.Dir, "dir", c.Dir, "existing `folder` in which the disk tier makes its own (default: the temporary folder)")
	flags.BoolVar(&c.Backpressure, "backpressure", c.Backpressure, "shed stores while the disk is slow, hung or full; =false admits every store")
	flags.IntVar(&c.TimeOneIn, "time-one-in", c.TimeOneIn, "time the lookups of one request in `n`")
	flags.DurationVar(&c.Patience, "patience", c.Patience, "how long a request waits for the disk before it goes on without")
	flags.DurationVar(&c.JobTimeout, "job-timeout", c.JobTimeout, "how long a disk job stays in flight before it fails")
	flags.DurationVar(&c.TTL, "ttl", c.TTL, "drop a chunk that no request has named for this long (default: never)")
	c.Faults.registerFlags(flags)
}

// FitDefaults follows the parsing of flags. It shrinks each tier whose size was
// not given, so that a large -chunk-bytes alone fills neither memory nor disk.
func (c *Config) FitDefaults(flags *flag.FlagSet) {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	fit := func(name string, chunks *int, bytes int64) {
		if !given[name] && c.ChunkBytes > 0 {
			*chunks = int(min(int64(*chunks), max(1, bytes/int64(c.ChunkBytes))))
		}
	}
	fit("primary-chunks", &c.PrimaryChunks, 1<<30)
	fit("disk-chunks", &c.DiskChunks, 8<<30)
}

// Validate reports the first bad setting, by the name of its flag.
func (c Config) Validate() error {
	switch {
	case c.PrimaryChunks < 1:
		return fmt.Errorf("-primary-chunks must be at least 1, got %d", c.PrimaryChunks)
	case c.DiskChunks < 0:
		return fmt.Errorf("-disk-chunks must not be negative, got %d", c.DiskChunks)
	case c.ChunkBytes < 1 || c.ChunkBytes > maxChunkBytes:
		return fmt.Errorf("-chunk-bytes must be from 1 to %d, got %d", maxChunkBytes, c.ChunkBytes)
	case int64(max(c.PrimaryChunks, c.DiskChunks)) > math.MaxInt64/int64(c.ChunkBytes):
		return errors.New("-primary-chunks or -disk-chunks times -chunk-bytes is more than 2^63 bytes")
	case c.TimeOneIn < 0:
		return fmt.Errorf("-time-one-in must not be negative, got %d", c.TimeOneIn)
	case c.Patience <= 0:
		return fmt.Errorf("-patience must be positive, got %v", c.Patience)
	case c.TTL < 0:
		return fmt.Errorf("-ttl must not be negative, got %v", c.TTL)
	case c.JobTimeout <= 0:
		return fmt.Errorf("-job-timeout must be positive, got %v", c.JobTimeout)
	case c.DiskChunks == 0 && len(c.Faults.Faults) > 0:
		return errors.New("-fault needs a disk tier, but -disk-chunks is 0")
	}
	return c.Faults.validate()
}

func (c Config) tracker() tiering.Config {
	config := tiering.Config{PrimaryChunks: c.PrimaryChunks, ChunkBytes: int64(c.ChunkBytes), TimeOneIn: c.TimeOneIn, Fleet: c.Fleet}
	if c.DiskChunks == 0 {
		return config
	}
	tier := tiering.Tier{Type: "fs"}
	if c.Backpressure {
		tier.Backpressure = backpressure.Local()
	}
	config.Tiers = []tiering.Tier{tier}
	return config
}
