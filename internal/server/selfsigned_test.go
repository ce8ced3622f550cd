package server

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"slices"
	"testing"
	"time"
)

func TestNodesWithOneSecretRotateTheSameShortLivedCertificates(t *testing.T) {
	asked, reached, stranger := newSelfSigned([]byte("seed")), newSelfSigned([]byte("seed")), newSelfSigned(nil)
	served := map[[32]byte]bool{}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for now := start; now.Before(start.AddDate(0, 0, 30)); now = now.Add(23 * time.Hour) {
		hashes, err := asked.hashes(now)
		if err != nil {
			t.Fatal(err)
		}
		for node, skews := range map[*selfSigned][]time.Duration{reached: {-24 * time.Hour, 24 * time.Hour}, stranger: {0}} {
			for _, skew := range skews {
				pair, err := node.certificate(now.Add(skew))
				if err != nil {
					t.Fatal(err)
				}
				hash := sha256.Sum256(pair.Certificate[0])
				if named := slices.ContainsFunc(hashes, func(h []byte) bool { return bytes.Equal(h, hash[:]) }); named != (node == reached) {
					t.Fatalf("at %v, with a clock %v off, named is %v", now, skew, named)
				}
				leaf, err := x509.ParseCertificate(pair.Certificate[0])
				if err != nil || now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) || leaf.NotAfter.Sub(leaf.NotBefore) > 10*24*time.Hour {
					t.Fatalf("at %v a browser would refuse %+v: %v", now, leaf, err)
				}
				served[hash] = true
			}
		}
	}
	if len(served) < 20 {
		t.Errorf("two nodes served %d certificates in 30 days", len(served))
	}
}
