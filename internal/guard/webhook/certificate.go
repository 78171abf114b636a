package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/fleetplan/fleetplan/internal/guard/metrics"
)

// Certificate is a key pair that follows its files.
type Certificate struct {
	CertFile, KeyFile string
	Metrics           *metrics.Registry
	Log               *slog.Logger

	pair      atomic.Pointer[tls.Certificate]
	cert, key []byte
}

// Get is for tls.Config.GetCertificate.
func (c *Certificate) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.pair.Load(), nil }

// Load reads the files. If they do not hold a pair, the last good one stays in use.
func (c *Certificate) Load() error {
	cert, certErr := os.ReadFile(c.CertFile)
	key, keyErr := os.ReadFile(c.KeyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	if c.pair.Load() != nil && bytes.Equal(cert, c.cert) && bytes.Equal(key, c.key) {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", c.CertFile, c.KeyFile, err)
	}
	c.cert, c.key = cert, key
	c.pair.Store(&pair)
	c.Metrics.Set(metrics.CertificateExpiry, float64(pair.Leaf.NotAfter.Unix()))
	c.Log.Info("loaded the certificate", "expires", pair.Leaf.NotAfter)
	return nil
}

// Follow reloads the files until the context ends. It polls, since the kubelet replaces a Secret's files by swapping a link.
func (c *Certificate) Follow(ctx context.Context, interval time.Duration) {
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if err := c.Load(); err == nil {
			reported = ""
		} else if err.Error() != reported {
			reported = err.Error()
			c.Log.Error("keeping the old certificate", "error", err)
		}
	}
}
