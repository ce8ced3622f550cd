package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func files(data []byte) map[string][]byte {
	found := map[string][]byte{}
	for r := tar.NewReader(bytes.NewReader(data)); ; {
		header, err := r.Next()
		if err != nil {
			return found
		}
		found[header.Name] = must(io.ReadAll(r))
	}
}

func TestArchive(t *testing.T) {
	data := must(archive("arena:v1", "arm64", []byte("N"), []byte("C")))
	if !bytes.Equal(data, must(archive("arena:v1", "arm64", []byte("N"), []byte("C")))) {
		t.Error("the same programs gave another image")
	}
	image := files(data)
	var manifest []struct {
		Config           string
		RepoTags, Layers []string
	}
	if err := json.Unmarshal(image["manifest.json"], &manifest); err != nil || manifest[0].RepoTags[0] != "arena:v1" {
		t.Fatalf("manifest %+v, %v", manifest, err)
	}
	layer := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(image[manifest[0].Layers[0]])))))
	for _, want := range []string{digest(layer), `"arm64"`, `"User":"65532:65532"`} {
		if config := string(image[manifest[0].Config]); !strings.Contains(config, want) {
			t.Errorf("the config lacks %s: %s", want, config)
		}
	}
	if got := string(files(layer)["usr/local/bin/throng-node"]); got != "N" {
		t.Errorf("the node's program is %q", got)
	}
}

func TestRefusals(t *testing.T) {
	if err := run("Arena", "", "amd64", nil); err == nil || !strings.Contains(err.Error(), "NAME:TAG") {
		t.Errorf("a name without a tag: got %v", err)
	}
	if _, err := compile("unicode/utf8", "amd64"); err == nil || !strings.Contains(err.Error(), "not a main package") {
		t.Errorf("a library: got %v", err)
	}
}
