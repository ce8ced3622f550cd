package server

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/throng-sim/throng/internal/base/textfile"
)

const (
	maxPEMBytes = 1 << 20
	reloadEvery = 10 * time.Second
)

// LoadTLS returns the settings to serve a certificate. The files are read again from
// time to time, so that a renewed certificate needs no restart.
func LoadTLS(certFile, keyFile string) (*tls.Config, error) {
	current, err := readKeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	read := time.Now()
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(read) > reloadEvery {
				read = time.Now()
				// Halfway through a renewal the two files do not match. The old pair serves until they do.
				if renewed, err := readKeyPair(certFile, keyFile); err == nil {
					current = renewed
				}
			}
			return current, nil
		},
	}, nil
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
