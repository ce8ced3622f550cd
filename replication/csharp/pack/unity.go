package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"
)

const unityName = "com.throng-sim.client"

// importers names Unity's importer for each extension. A folder has none.
var importers = map[string]string{
	"": "DefaultImporter", ".cs": "MonoImporter", ".md": "TextScriptImporter", ".asmdef": "AssemblyDefinitionImporter", ".json": "PackageManifestImporter",
}

// unityPackage returns a tarball for Unity's package manager. The same source gives the same bytes.
func unityPackage(source fs.FS) (name string, archive []byte, err error) {
	var about struct {
		Version     string `xml:"PropertyGroup>Version"`
		Description string `xml:"PropertyGroup>Description"`
	}
	text, err := fs.ReadFile(source, project)
	if err != nil {
		return "", nil, err
	}
	if err := xml.Unmarshal(text, &about); err != nil {
		return "", nil, fmt.Errorf("%s: %w", project, err)
	}

	files := map[string][]byte{}
	for file, fields := range map[string]map[string]any{
		"package.json":                 {"name": unityName, "displayName": "Throng", "version": about.Version, "description": about.Description, "unity": "2021.3"},
		"Runtime/Throng.Client.asmdef": {"name": "Throng.Client", "rootNamespace": "Throng", "autoReferenced": true, "noEngineReferences": true},
	} {
		if files[file], err = json.MarshalIndent(fields, "", "  "); err != nil {
			return "", nil, err
		}
	}
	scripts, err := fs.Glob(source, "Runtime/*.cs")
	if err != nil {
		return "", nil, err
	}
	for _, file := range append(scripts, "README.md") {
		if files[file], err = fs.ReadFile(source, file); err != nil {
			return "", nil, err
		}
	}
	for _, asset := range append(slices.Collect(maps.Keys(files)), "Runtime") {
		files[asset+".meta"] = meta(asset)
	}
	archive, err = tarball(files)
	return fmt.Sprintf("%s-%s.tgz", unityName, about.Version), archive, err
}

// meta returns the file without which Unity ignores an asset of a package. The GUID follows from
// the path, so references to the asset outlast an upgrade.
func meta(asset string) []byte {
	hash := sha256.Sum256([]byte(unityName + "/" + asset))
	folder := ""
	if path.Ext(asset) == "" {
		folder = "folderAsset: yes\n"
	}
	return fmt.Appendf(nil, "fileFormatVersion: 2\nguid: %x\n%s%s:\n  externalObjects: {}\n", hash[:16], folder, importers[path.Ext(asset)])
}

func tarball(files map[string][]byte) ([]byte, error) {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return buffer.Bytes(), err
}
