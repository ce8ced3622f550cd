package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// user is the ID that the node runs under, as in the manifests.
const user = 65532

type object = map[string]any

// entry is a file, or a folder if its name ends in a slash.
type entry struct {
	name    string
	mode    int64
	owner   int
	content []byte
}

// archive returns an image in the format of "docker save". The same programs give the same bytes.
func archive(tag, arch string, node, coordinator []byte) ([]byte, error) {
	layer, err := tarball(
		entry{name: "data/", mode: 0o755, owner: user},
		entry{name: "usr/", mode: 0o755},
		entry{name: "usr/local/", mode: 0o755},
		entry{name: "usr/local/bin/", mode: 0o755},
		entry{name: "usr/local/bin/coordinator", mode: 0o755, content: coordinator},
		entry{name: "usr/local/bin/throng-node", mode: 0o755, content: node},
	)
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	zipper := gzip.NewWriter(&compressed)
	if _, err := zipper.Write(layer); errors.Join(err, zipper.Close()) != nil {
		return nil, errors.New("cannot compress the layer")
	}
	config, err := json.Marshal(object{
		"os": "linux", "architecture": arch,
		"rootfs": object{"type": "layers", "diff_ids": []string{"sha256:" + digest(layer)}},
		"config": object{
			"Entrypoint":   []string{"/usr/local/bin/throng-node"},
			"Env":          []string{"PATH=/usr/local/bin"},
			"User":         fmt.Sprintf("%d:%[1]d", user),
			"WorkingDir":   "/data",
			"ExposedPorts": object{"7470/tcp": object{}, "7470/udp": object{}},
		},
	})
	if err != nil {
		return nil, err
	}
	configName, layerName := digest(config)+".json", digest(compressed.Bytes())+".tar.gz"
	manifest, err := json.Marshal([]object{{"Config": configName, "RepoTags": []string{tag}, "Layers": []string{layerName}}})
	if err != nil {
		return nil, err
	}
	return tarball(
		entry{name: "manifest.json", mode: 0o644, content: manifest},
		entry{name: configName, mode: 0o644, content: config},
		entry{name: layerName, mode: 0o644, content: compressed.Bytes()},
	)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func tarball(entries ...entry) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Uid: e.owner, Gid: e.owner, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
