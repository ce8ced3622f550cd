package harness

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/throng-sim/throng/internal/testing/testenv"
)

// S3 is a SeaweedFS server on loopback, with one bucket.
type S3 struct {
	// Env lets a process reach it.
	Env []string

	t       testing.TB
	process *os.Process
}

// StartS3 returns when the bucket takes objects.
func StartS3(t testing.TB, bucket string) *S3 {
	const key, secret = "test-key", "test-secret"
	address, dir := FreeAddress(t), t.TempDir()
	port := func(address string) string {
		_, port, _ := net.SplitHostPort(address)
		return port
	}
	args := []string{
		"server", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=64MiB", "-s3", "-s3.port", port(address), "-s3.port.iceberg=0",
		"-s3.localSocket", filepath.Join(dir, "s"), "-filer.localSocket", filepath.Join(dir, "f"),
	}
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		args = append(args, "-"+flag, port(FreeAddress(t)))
	}
	s := &S3{t: t, Env: []string{"AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL_S3=http://" + address}}
	var log output
	cmd, exited := exec.Command(testenv.Tool(t, "weed"), args...), make(chan struct{})
	cmd.Env, cmd.Dir, cmd.Stderr = append(os.Environ(), s.Env...), dir, &log
	if err := startTied(cmd, exited); err != nil {
		t.Fatal(err)
	}
	s.process = cmd.Process
	t.Cleanup(func() {
		_ = s.process.Kill() // It may have ended already.
		<-exited
		if text := log.String(); t.Failed() {
			t.Logf("the log of the S3 server:\n%s", text[max(0, len(text)-3000):])
		}
	})
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	Await(t, "the S3 server", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_ = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // The upload tells whether it is there.
		_, err := client.PutObject(ctx, bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		return err == nil
	})
	return s
}

// Frozen calls a function while the server takes connections and answers none.
func (s *S3) Frozen(during func()) {
	if freeze == nil {
		s.t.Skip("this system cannot freeze a process")
	}
	if err := s.process.Signal(freeze); err != nil {
		s.t.Fatal(err)
	}
	during()
	if err := s.process.Signal(thaw); err != nil {
		s.t.Fatal(err)
	}
}
