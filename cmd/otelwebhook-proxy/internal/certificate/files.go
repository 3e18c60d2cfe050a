package certificate

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"
)

// ReloadInterval is how often the files are read. Reading by name follows every kind
// of rotation, Kubernetes' swap of a symbolic link included.
const ReloadInterval = 500 * time.Millisecond

// FromFiles follows a pair of files until ctx ends. They need not exist yet.
func FromFiles(ctx context.Context, certFile, keyFile string) *Current {
	c := new(Current)
	read := func() error {
		chain, chainErr := os.ReadFile(certFile) //nolint:gosec // The operator names the file.
		key, keyErr := os.ReadFile(keyFile)      //nolint:gosec // The same.
		if err := errors.Join(chainErr, keyErr); err != nil {
			return err
		}
		c.offer(chain, key)
		return nil
	}
	if err := read(); err != nil {
		slog.Warn("waiting for a certificate in --cert-file and --key-file", "error", err)
	}
	go func() {
		for ctx.Err() == nil {
			time.Sleep(ReloadInterval)
			_ = read() // The last good certificate stays.
		}
	}()
	return c
}
