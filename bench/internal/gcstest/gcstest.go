// Package gcstest runs a fake Cloud Storage server for tests.
package gcstest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/stretchr/testify/require"
)

// Bucket is an empty bucket on a fake server.
type Bucket struct {
	// Location is gs:// and its name.
	Location string
	// Refuse makes every call fail, as it does once a permission is revoked.
	Refuse atomic.Bool
}

// Start points STORAGE_EMULATOR_HOST at the server until the test ends, so that
// neither the test nor its child processes look for Google. A parallel test
// cannot call it.
func Start(t *testing.T) *Bucket {
	bucket, front := &Bucket{Location: "gs://results"}, httptest.NewUnstartedServer(nil)
	host := front.Listener.Addr().String()
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, Scheme: "http", PublicHost: host, ExternalURL: "http://" + host})
	require.NoError(t, err)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "results"})
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if bucket.Refuse.Load() {
			http.Error(w, "access denied", http.StatusForbidden)
			return
		}
		server.HTTPHandler().ServeHTTP(w, r)
	})
	front.Start()
	t.Cleanup(server.Stop)
	t.Cleanup(front.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", host)
	return bucket
}
