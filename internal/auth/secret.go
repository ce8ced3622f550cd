// Package auth derives all of a cluster's security from one shared secret: the key that
// encrypts gossip, the certificate with which nodes know each other, and signed tokens
// for those who call the API.
package auth

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"time"

	"github.com/throng-sim/throng/internal/base/textfile"
)

// The limits of a secret, in bytes.
const (
	MinSecretBytes = 16
	MaxSecretFile  = 64 << 10
)

// Secret is what all nodes of a cluster share. It does not show when printed.
type Secret struct{ material func() []byte }

// ReadSecret reads a secret file. In a text file, the encoding, white space and lines
// that start with '#' do not count. Any other file counts byte for byte.
func ReadSecret(path string) (*Secret, error) {
	material, err := textfile.ReadRaw(path, MaxSecretFile)
	if err != nil {
		return nil, fmt.Errorf("secret file: %w", err)
	}
	if text, err := textfile.Normalize(path, material); err == nil {
		material = nil
		for line := range bytes.Lines(text) {
			line = bytes.Join(bytes.Fields(line), nil)
			if !bytes.HasPrefix(line, []byte("#")) {
				material = append(material, line...)
			}
		}
	}
	secret, err := NewSecret(material)
	if err != nil {
		return nil, fmt.Errorf("secret file %s: %w; make one with \"openssl rand -hex 32\"", path, err)
	}
	return secret, nil
}

// NewSecret returns the secret with these bytes.
func NewSecret(material []byte) (*Secret, error) {
	if len(material) < MinSecretBytes {
		return nil, fmt.Errorf("the secret has %d bytes and needs at least %d", len(material), MinSecretBytes)
	}
	material = bytes.Clone(material)
	return &Secret{func() []byte { return material }}, nil
}

// derive gives each purpose a key of its own, so that none can be used for another.
func (s *Secret) derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, s.material(), nil, "throng v1 "+purpose, 32)
	if err != nil {
		panic(err) // only for lengths that HKDF cannot give
	}
	return key
}

// GossipKey returns the AES-256 key for gossip. It is nil for a nil secret.
func (s *Secret) GossipKey() []byte {
	if s == nil {
		return nil
	}
	return s.derive("gossip")
}

// CertificateSeed returns what the self-signed certificates for WebTransport are made from. It is nil for a nil secret.
func (s *Secret) CertificateSeed() []byte {
	if s == nil {
		return nil
	}
	return s.derive("webtransport")
}

const peerName = "node.throng.internal"

// ClusterTLS returns the mutual TLS settings for both ends of a connection between nodes.
// It is nil for a nil secret.
//
// Every node derives the same key pair and trusts only that one. A peer thereby proves that
// it has the secret, whatever its address, and there is no certificate to renew.
func (s *Secret) ClusterTLS() (*tls.Config, error) {
	if s == nil {
		return nil, nil
	}
	key := ed25519.NewKeyFromSeed(s.derive("cluster tls"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: peerName},
		DNSNames:     []string{peerName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:         true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("cluster certificate: %w", err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("cluster certificate: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: certificate}},
		ServerName:   peerName,
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}
