package certs

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

// watchEvery is how often the files are looked at. Polling follows swapped links and works on any
// file system, which notifications do not.
const watchEvery = time.Second

// watch returns a source that follows a pair of files.
func (s *Store) watch(files config.Certificate) *source {
	if expiry := files.Loaded.Leaf.NotAfter; time.Now().After(expiry) {
		slog.Warn("the certificate has expired", "cert", files.Cert, "expired", expiry)
	}
	src := new(source)
	src.current.Store(files.Loaded)
	src.start(func(ctx context.Context) {
		var read stamp // of the files when they were last sound
		var complaint string
		for clock.Sleep(ctx, watchEvery, nil) {
			now := stampOf(files)
			if now.equal(read) {
				continue
			}
			cert, err := files.Read()
			if err != nil {
				if err.Error() != complaint {
					slog.Error("cannot use the changed certificate; the old one is still served", "error", err)
				}
				complaint = err.Error()
				continue
			}
			read, complaint = now, ""
			if !slices.EqualFunc(cert.Certificate, src.current.Load().Certificate, bytes.Equal) {
				s.replace(src, cert)
			}
		}
	})
	return src
}

// A stamp tells one state of a pair of files from another. A missing file's part is nil.
type stamp [2]os.FileInfo

func stampOf(files config.Certificate) (s stamp) {
	cert, key := files.Files()
	s[0], _ = os.Stat(cert) // the read that follows reports the error
	s[1], _ = os.Stat(key)
	return s
}

func (s stamp) equal(other stamp) bool {
	return slices.EqualFunc(s[:], other[:], func(a, b os.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}
