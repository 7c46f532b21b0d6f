package tiering

// HoldReader stands for a reader that is stopped in the middle of a read.
func (t *MetricsTracker) HoldReader() (release func()) {
	t.reader.mu.Lock()
	return t.reader.mu.Unlock
}
