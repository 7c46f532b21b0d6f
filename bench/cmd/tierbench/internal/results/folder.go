package results

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/gcsblob" // registers gs://
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
)

const (
	gcsScheme    = "gs://"
	maxFileBytes = 64 << 20
	// rewriteGap is how often Cloud Storage lets one object change.
	rewriteGap = time.Second
)

// Folder is a local folder, or a prefix in a bucket.
type Folder struct {
	bucket *blob.Bucket
	// root is the bucket's absolute path, or gs://name.
	root   string
	prefix string
	// statusWritten is when this process last wrote the status file to a bucket.
	statusWritten time.Time
}

// open opens an existing folder, or gs://bucket/path. The path is taken as it
// stands, without URL escapes, as Google's tools take it.
func open(ctx context.Context, location string) (*Folder, error) {
	if isLocal(location) {
		root, err := filepath.Abs(location)
		if err != nil {
			return nil, err
		}
		// The temporary folder may be on another device, where a rename fails.
		bucket, err := fileblob.OpenBucket(root, &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
		if err != nil {
			return nil, err
		}
		return &Folder{bucket: bucket, root: root}, nil
	}
	if err := CheckLocation(location); err != nil {
		return nil, err
	}
	name, prefix, _ := strings.Cut(location[len(gcsScheme):], "/")
	bucket, err := blob.OpenBucket(ctx, gcsScheme+name)
	if err != nil {
		return nil, err
	}
	// By default the client retries only conditional writes. Ours replace whole
	// files, so they are safe to repeat too.
	if client := (*storage.Client)(nil); bucket.As(&client) {
		client.SetRetry(storage.WithPolicy(storage.RetryAlways))
	}
	return &Folder{bucket: bucket, root: gcsScheme + name, prefix: path.Clean("/" + prefix)[1:]}, nil
}

// CheckLocation refuses what is neither a path nor gs://bucket/path, without quoting it.
func CheckLocation(location string) error {
	rest, inBucket := strings.CutPrefix(location, gcsScheme)
	name, _, _ := strings.Cut(rest, "/")
	if location == "" || !isLocal(location) && (!inBucket || name == "" || strings.ContainsAny(name, "@:#") || strings.Contains(rest, "?")) {
		return errors.New("want a folder or gs://bucket/path")
	}
	return nil
}

// isLocal is false for a mistyped gs:/bucket, which is no folder that a user meant.
func isLocal(location string) bool {
	return !strings.Contains(location, "://") && !strings.HasPrefix(location, "gs:")
}

// Local reports whether the folder is on this machine.
func (f *Folder) Local() bool { return isLocal(f.root) }

// Path returns where a file is, or with an empty name the folder, for a user.
func (f *Folder) Path(name string) string {
	if f.Local() {
		return filepath.Join(f.root, filepath.FromSlash(f.key(name)))
	}
	return f.root + "/" + f.key(name)
}

func (f *Folder) key(name string) string { return path.Join(f.prefix, name) }

// Write stores a whole file or none of it.
func (f *Folder) Write(ctx context.Context, name string, content []byte) error {
	return f.write(ctx, name, content, blob.WriterOptions{})
}

func (f *Folder) write(ctx context.Context, name string, content []byte, options blob.WriterOptions) error {
	limited := name == StatusFile && !f.Local() // no other file is written twice
	if limited {
		time.Sleep(time.Until(f.statusWritten.Add(rewriteGap)))
	}
	options.ContentType = contentTypes[path.Ext(name)]
	if err := f.bucket.WriteAll(ctx, f.key(name), content, &options); err != nil {
		return explain(err)
	}
	if limited {
		f.statusWritten = time.Now()
	}
	return nil
}

// explain tells a refusal from a missing file. Package blob gives both one code.
func explain(err error) error {
	answer, ok := errors.AsType[*googleapi.Error](err)
	switch {
	case ok && (answer.Code == http.StatusForbidden || answer.Code == http.StatusUnauthorized):
		return fmt.Errorf("no permission: %w", answer)
	case gcerrors.Code(err) == gcerrors.NotFound:
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	return err
}

// contentTypes does not depend on the machine, as package mime does.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".csv": "text/csv; charset=utf-8", ".txt": "text/plain; charset=utf-8",
	".json": "application/json", ".jsonl": "application/jsonl",
}

// read returns a file of up to 64 MiB, or fs.ErrNotExist.
func (f *Folder) read(ctx context.Context, name string) ([]byte, error) {
	file, err := f.bucket.NewReader(ctx, f.key(name), nil)
	if err != nil {
		return nil, explain(err)
	}
	defer file.Close()
	if file.Size() > maxFileBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxFileBytes>>20)
	}
	return io.ReadAll(io.LimitReader(file, maxFileBytes))
}

// Close releases the connection to the bucket.
func (f *Folder) Close() error { return f.bucket.Close() }

// Release undoes [Claim], for a run that never started.
func (f *Folder) Release(ctx context.Context) error {
	time.Sleep(time.Until(f.statusWritten.Add(rewriteGap)))
	if err := f.bucket.Delete(ctx, f.key(StatusFile)); err != nil || !f.Local() {
		return err
	}
	return os.Remove(f.Path(""))
}
