package server

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/base/textfile"
)

const (
	maxPEMBytes = 1 << 20
	reloadEvery = time.Second
)

// LoadTLS returns the settings to serve a certificate. The files are read again from
// time to time, so that a renewed certificate needs no restart.
func LoadTLS(certFile, keyFile string, log zerolog.Logger) (*tls.Config, error) {
	pair, err := readKeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log, current: pair, read: time.Now()}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

type certificate struct {
	certFile, keyFile string
	log               zerolog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
	// problem is the last one logged, so that each is logged once.
	problem string
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > reloadEvery {
		c.read = time.Now()
		c.reload()
	}
	return c.current, nil
}

func (c *certificate) reload() {
	renewed, err := readKeyPair(c.certFile, c.keyFile)
	if err != nil {
		// Halfway through a renewal the two files do not match. The old pair serves until they do.
		c.warn("the renewed TLS certificate is broken, so the old one is still served", err)
		return
	}
	if !bytes.Equal(renewed.Certificate[0], c.current.Certificate[0]) {
		c.log.Info().Time("expires", renewed.Leaf.NotAfter).Msg("serving a renewed TLS certificate")
	}
	c.current = renewed
	if leaf := renewed.Leaf; c.read.Before(leaf.NotBefore) || c.read.After(leaf.NotAfter) {
		c.warn("clients will refuse the TLS certificate", fmt.Errorf("%s is valid from %s to %s", c.certFile, leaf.NotBefore, leaf.NotAfter))
		return
	}
	c.problem = ""
}

func (c *certificate) warn(message string, err error) {
	if c.problem != err.Error() {
		c.problem = err.Error()
		c.log.Warn().Err(err).Msg(message)
	}
}

func readKeyPair(certFile, keyFile string) (*tls.Certificate, error) {
	cert, err := textfile.Read(certFile, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("TLS certificate: %w", err)
	}
	key, err := textfile.Read(keyFile, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("TLS key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", certFile, keyFile, err)
	}
	return &pair, nil
}
