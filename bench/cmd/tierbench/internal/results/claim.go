package results

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// maxSegmentBytes leaves room for run_tag= in a file name of 255 bytes.
const maxSegmentBytes = 240

// ID names a run.
type ID struct {
	Name, Tag string
	Time      time.Time
}

func (id ID) path() string {
	return fmt.Sprintf("runs/%s/run_date=%s/run_ts=%d/run_tag=%s", segment(id.Name), id.Time.UTC().Format(time.DateOnly), id.Time.Unix(), segment(id.Tag))
}

// CheckLabel refuses a name or tag that cannot be a folder's name.
func CheckLabel(label string) error {
	switch {
	case !utf8.ValidString(label):
		return errors.New("it is not UTF-8")
	case len(segment(label)) > maxSegmentBytes:
		return fmt.Errorf("it is too long: the limit is %d bytes, and a special character counts three times", maxSegmentBytes)
	}
	return nil
}

// segment makes any text the name of one folder, by percent-encoding all but
// letters, digits, - _ and a dot that is neither first nor last. It breaks up
// "__0x", which package blob would rewrite as one of its own escapes.
func segment(text string) string {
	var out strings.Builder
	for i, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' || r == '.' && i > 0 && i < len(text)-1 {
			out.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&out, "%%%02X", b)
		}
	}
	return strings.ReplaceAll(out.String(), "__0x", "_%5F0x")
}

// Claim makes a new run's folder under location and writes a first status.json,
// which proves that it is writable. If another run has the folder, it
// takes the next free second.
func Claim(ctx context.Context, location string, id ID) (*Folder, error) {
	if isLocal(location) {
		if err := os.MkdirAll(location, 0o777); err != nil {
			return nil, err
		}
	}
	f, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	for base := f.prefix; ; id.Time = id.Time.Add(time.Second) {
		f.prefix = path.Join(base, id.path())
		switch taken, err := f.claim(ctx); {
		case err != nil:
			return nil, errors.Join(err, f.Close())
		case !taken:
			return f, nil
		}
	}
}

func (f *Folder) claim(ctx context.Context) (taken bool, err error) {
	if f.Local() {
		// fileblob's IfNotExist holds within one process only; Mkdir is atomic.
		if err := os.MkdirAll(filepath.Dir(f.Path("")), 0o777); err != nil {
			return false, err
		}
		if err := os.Mkdir(f.Path(""), 0o777); errors.Is(err, fs.ErrExist) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	marker, claimant := Status{State: Running}.JSON(), rand.Text()
	err = f.write(ctx, StatusFile, marker, blob.WriterOptions{IfNotExist: true, Metadata: map[string]string{"claimant": claimant}})
	if gcerrors.Code(err) == gcerrors.FailedPrecondition {
		// A retried write can find its own first attempt.
		if found, err := f.bucket.Attributes(ctx, f.key(StatusFile)); err != nil || found.Metadata["claimant"] != claimant {
			return true, nil
		}
		f.statusWritten = time.Now()
	} else if err != nil {
		return false, err
	}
	// The marker is replaced after the run, which takes a further permission.
	return false, f.Write(ctx, StatusFile, marker)
}
