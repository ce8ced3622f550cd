package server

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"math/big"
	"sync"
	"time"
)

// certificatePeriod is how long a self-signed certificate is served. It is valid for one period
// more on either side, and browsers take a hash only for one that is valid for under two weeks.
const certificatePeriod = 3 * 24 * time.Hour

// selfSigned makes the certificates that clients trust by their hashes. Each follows from the seed
// and the period, so nodes with one seed agree, and a client may ask one node and connect to another.
type selfSigned struct {
	seed []byte

	mu sync.Mutex
	// around holds the certificates of the period before this one, of this one, and of the next.
	period int64
	around [3]*tls.Certificate
}

func newSelfSigned(seed []byte) *selfSigned {
	if seed == nil {
		seed = []byte(rand.Text())
	}
	return &selfSigned{seed: seed}
}

func (s *selfSigned) at(now time.Time) (around [3]*tls.Certificate, err error) {
	period := now.Unix() / int64(certificatePeriod/time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.around[0] != nil && s.period == period {
		return s.around, nil
	}
	for i := range around {
		if around[i], err = s.make(period - 1 + int64(i)); err != nil {
			return around, fmt.Errorf("cannot make a certificate for WebTransport: %w", err)
		}
	}
	s.period, s.around = period, around
	return around, nil
}

func (s *selfSigned) certificate(now time.Time) (*tls.Certificate, error) {
	around, err := s.at(now)
	return around[1], err
}

// hashes cover the neighbouring periods too, since clocks differ and a period may end before the client connects.
func (s *selfSigned) hashes(now time.Time) (hashes [][]byte, err error) {
	around, err := s.at(now)
	if err != nil {
		return nil, err
	}
	for _, c := range around {
		hash := sha256.Sum256(c.Certificate[0])
		hashes = append(hashes, hash[:])
	}
	return hashes, nil
}

func (s *selfSigned) make(period int64) (*tls.Certificate, error) {
	scalar, err := hkdf.Key(sha256.New, s.seed, nil, fmt.Sprint("period ", period), 32)
	if err != nil {
		return nil, err
	}
	scalar[0] &= 0x7f // It must be below the curve's order.
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
	if err != nil {
		return nil, err
	}
	start := time.Unix(period*int64(certificatePeriod/time.Second), 0)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "throng"},
		NotBefore: start.Add(-certificatePeriod), NotAfter: start.Add(2 * certificatePeriod),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), repeatableSigner{key})
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// repeatableSigner signs by RFC 6979, which needs no randomness.
type repeatableSigner struct{ *ecdsa.PrivateKey }

func (s repeatableSigner) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return s.PrivateKey.Sign(nil, digest, options)
}
