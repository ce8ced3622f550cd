package scenario

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/throng-sim/throng/internal/base/textfile"
)

// asset is what a scenario remembers of a large file.
type asset struct {
	SHA256 string `json:"sha256"`
	// Location is where it was first read.
	Location string `json:"location"`
}

// find returns where the asset was or, if it is only there, its path from the working folder.
func (a asset) find(path string) string {
	if !exists(a.Location) && exists(path) {
		return path
	}
	return a.Location
}

// spare is where the asset may be kept once another has taken its place. A replay across that revision needs both.
func (a asset) spare() string { return fmt.Sprintf("%s.%.8s", a.Location, a.SHA256) }

// locate turns a path of the scenario into one that can be opened.
func (s *Scenario) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if s.overridden[path] && exists(path) {
		if absolute, err := filepath.Abs(path); err == nil {
			return absolute
		}
	}
	return filepath.Join(s.dir, filepath.FromSlash(path))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ReadFile returns the normalised text of a file, relative to the scenario file. The text
// becomes part of the scenario, so whoever gets the scenario later does not need the file.
func (s *Scenario) ReadFile(path string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text, ok := s.files[path]; ok {
		return []byte(text), nil
	}
	if path == "" {
		return nil, errors.New("the file name is empty")
	}
	text, err := s.readText(path)
	if err != nil {
		return nil, err
	}
	total := len(text)
	for _, other := range s.files {
		total += len(other)
	}
	if total > MaxFileBytes {
		return nil, fmt.Errorf("with %s the scenario's files pass the limit of %s in all; read large data as an asset", path, textfile.Size(MaxFileBytes))
	}
	if s.files == nil {
		s.files = map[string]string{}
	}
	s.files[path] = string(text)
	return text, nil
}

func (s *Scenario) readText(path string) ([]byte, error) {
	if s.open != nil {
		return s.open(path)
	}
	return textfile.Read(s.locate(path), MaxFileBytes)
}

// ReadAsset returns the bytes of a large file, relative to the scenario file. Only its hash
// becomes part of the scenario. A stored scenario looks for the file where it was, then in
// the working folder, and refuses it if it has changed.
func (s *Scenario) ReadAsset(path string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, seen := s.assets[path]
	location := s.locate(path)
	if seen {
		location = known.find(path)
		if exists(known.spare()) {
			location = known.spare()
		}
	} else if s.locateAsset != nil {
		location = s.locateAsset(path)
	}
	data, err := textfile.ReadRaw(location, MaxAssetSize)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	hash := hex.EncodeToString(sum[:])
	if seen {
		if hash != known.SHA256 {
			return nil, fmt.Errorf("the asset %s has changed: the world has it with SHA-256 %s, and the file has %s; to keep both, put the world's at %s",
				location, known.SHA256, hash, known.spare())
		}
		return data, nil
	}
	if s.assets == nil {
		s.assets = map[string]asset{}
	}
	s.assets[path] = asset{hash, location}
	return data, nil
}

// BorrowAssets makes a stored scenario look for its assets where another has found the same.
func (s *Scenario) BorrowAssets(from *Scenario) {
	from.mu.Lock()
	defer from.mu.Unlock()
	for path, wanted := range s.assets {
		for _, found := range from.assets {
			if found.SHA256 == wanted.SHA256 {
				s.assets[path] = found
			}
		}
	}
}

// Assets lists where the assets that have been read so far are.
func (s *Scenario) Assets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var places []string
	for path, a := range s.assets {
		places = append(places, a.find(path))
	}
	slices.Sort(places)
	return places
}

// Place returns where a path of a scenario is, for a scenario file in dir with some overrides.
func Place(dir, path string, overrides []string) string {
	s := &Scenario{dir: dir, overridden: map[string]bool{}}
	for _, text := range overrides {
		if o, err := parseOverride(text); err == nil {
			s.overridden[o.value.Text] = true
		}
	}
	return s.locate(path)
}
