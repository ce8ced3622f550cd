package operator

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/base/loopback"
	"github.com/throng-sim/throng/internal/base/textfile"
)

const maxPEMBytes = 1 << 20

// tlsConfig returns what the --tls flags ask for, or nil.
func (a *app) tlsConfig() (config *tls.Config, err error) {
	if a.caFile != "" || a.tlsName != "" {
		config = &tls.Config{ServerName: a.tlsName, MinVersion: tls.VersionTLS12}
		if a.caFile != "" {
			config.RootCAs, err = readAuthorities(a.caFile)
		}
		return config, err
	}
	// In a node's container THRONG_TLS_CERT is set for the node. It says nothing about other machines.
	remote := func(address string) bool {
		return !loopback.Is(strings.TrimPrefix(strings.TrimSpace(address), "https://"))
	}
	if a.certFile == "" || slices.ContainsFunc(a.addresses, remote) {
		return nil, nil
	}
	text, err := textfile.Read(a.certFile, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	// The very certificate is trusted, whatever its names, which seldom include a loopback address.
	verify := func(state tls.ConnectionState) error {
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
				return nil
			}
		}
		return &tls.CertificateVerificationError{Err: fmt.Errorf("the node does not serve %s; if its log says that the file is broken, use --tls-ca and --tls-name", a.certFile)}
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify, MinVersion: tls.VersionTLS12}, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := textfile.Read(path, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", path)
	}
	return pool, nil
}
