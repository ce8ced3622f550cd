package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheUnityPackageHasTheSourceAndAMetaFileForEachAsset(t *testing.T) {
	name, archive, err := unityPackage(os.DirFS(".."))
	if err != nil {
		t.Fatal(err)
	}
	if _, again, _ := unityPackage(os.DirFS("..")); !bytes.Equal(again, archive) {
		t.Error("packing again gives other bytes")
	}
	files := map[string][]byte{"package/Runtime": nil}
	for reader := tar.NewReader(must(gzip.NewReader(bytes.NewReader(archive)))); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		files[must(header, err).Name] = must(io.ReadAll(reader))
	}

	var manifest, assembly struct{ Name, Version string }
	err = errors.Join(json.Unmarshal(files["package/package.json"], &manifest), json.Unmarshal(files["package/Runtime/Throng.Client.asmdef"], &assembly))
	if err != nil || manifest.Version == "" || name != manifest.Name+"-"+manifest.Version+".tgz" || assembly.Name != "Throng.Client" {
		t.Errorf("%s has %+v and %+v: %v", name, manifest, assembly, err)
	}
	for _, script := range must(filepath.Glob("../Runtime/*.cs")) {
		if !bytes.Equal(files["package/Runtime/"+filepath.Base(script)], must(os.ReadFile(script))) {
			t.Errorf("it lacks %s", script)
		}
	}
	guids := map[string]bool{}
	for file := range files {
		if !strings.HasSuffix(file, ".meta") {
			guid := string(regexp.MustCompile(`(?m)^guid: [0-9a-f]{32}$`).Find(files[file+".meta"]))
			if guid == "" || guids[guid] {
				t.Errorf("%s has no GUID of its own", file)
			}
			guids[guid] = true
		}
	}
}

// Unity's IL2CPP compiles ahead of time and strips what is not called, and no test here runs it.
func TestTheSourceUsesNoReflection(t *testing.T) {
	banned := regexp.MustCompile(`System\.Reflection|Linq\.Expressions|\bActivator\b|\bdynamic\b|\btypeof\(|\.GetType\(|\bMarshal\.|\bunsafe\b|: .*\bnew\(\)`)
	for _, script := range must(filepath.Glob("../Runtime/*.cs")) {
		if found := banned.Find(must(os.ReadFile(script))); found != nil {
			t.Errorf("%s has %q", script, found)
		}
	}
}
