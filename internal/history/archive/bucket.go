package archive

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// An upload gets callTime, and as long as its bytes would take at slowestRate.
	callTime    = 20 * time.Second
	slowestRate = 256 << 10
	// maxSinglePut is Amazon's limit. Below it an upload is streamed, with no buffer for parts.
	maxSinglePut = 5 << 30
)

// bucket is a store in S3. The prefix is empty or ends in a slash.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

func openBucket(place string) (store, error) {
	rest, ok := strings.CutPrefix(place, "s3://")
	name, prefix, _ := strings.Cut(rest, "/")
	if !ok || s3utils.CheckValidBucketName(name) != nil {
		return nil, fmt.Errorf("%q is neither a folder nor s3://BUCKET/PREFIX", place)
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("the S3 endpoint %q must start with http:// or https://", address)
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(providers()), Secure: endpoint.Scheme == "https",
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: 3,
	})
	return &bucket{client, name, prefix}, err
}

// providers asks a service for a role only where the environment names one.
func providers() []credentials.Provider {
	list := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" {
		list = append(list, &credentials.IAM{})
	}
	return list
}

func (b *bucket) list(ctx context.Context, dir string) (names []string, err error) {
	prefix := b.prefix + strings.TrimPrefix(dir+"/", "/")
	// A long list may take any time, as long as it moves.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(callTime, func() { cancel(fmt.Errorf("no answer for %v", callTime)) })
	defer stalled.Stop()
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, cmp.Or(context.Cause(ctx), object.Err)
		}
		stalled.Reset(callTime)
		names = append(names, strings.TrimPrefix(object.Key, prefix))
	}
	return names, context.Cause(ctx)
}

func (b *bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
}

func (b *bucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	var size counter
	if err := write(&size); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTime+time.Duration(size/slowestRate)*time.Second)
	defer cancel()
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(write(w))
	}()
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, r, int64(size), minio.PutObjectOptions{DisableMultipart: size < maxSinglePut})
	r.CloseWithError(err)
	<-written
	return err
}

func (b *bucket) remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}

// counter measures what is written to it.
type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
