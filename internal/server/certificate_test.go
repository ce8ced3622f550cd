package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/server"
)

func TestRenewedCertificateNeedsNoRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
		write := func(path, kind string, der []byte) {
			if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		issue := func(serial int64) (writeKey func()) {
			public, key, _ := ed25519.GenerateKey(nil)
			template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
			write(certFile, "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, public, key)))
			return func() { write(keyFile, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))) }
		}
		issue(1)()
		var log strings.Builder
		config := must(server.LoadTLS(certFile, keyFile, zerolog.New(&log)))
		served := func() int64 {
			time.Sleep(2 * time.Second) // of the test's own clock
			return must(config.GetCertificate(nil)).Leaf.SerialNumber.Int64()
		}
		writeKey := issue(2)
		if served() != 1 {
			t.Error("a certificate was served before its key was there")
		}
		served()
		if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "is broken") || !strings.Contains(log.String(), keyFile) {
			t.Errorf("want one line that names the broken pair, got %s", &log)
		}
		writeKey()
		if served() != 2 {
			t.Error("the renewed certificate is not served")
		}
		if !strings.Contains(log.String(), "serving a renewed") || !strings.Contains(log.String(), "clients will refuse") {
			t.Errorf("want the renewal, and that it is out of date, got %s", &log)
		}
	})
}
