package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The tutorial adds a field to Profile, and then has its reader copy one part at a time.
func TestEachPartCompilesAsTheTutorialAddsIt(t *testing.T) {
	players, err := os.ReadFile("players.go")
	if err != nil {
		t.Fatal(err)
	}
	const profile = "type Profile struct {"
	if !strings.Contains(string(players), profile) {
		t.Fatal("players.go has no Profile")
	}
	grown, overlay := filepath.Join(t.TempDir(), "players.go"), filepath.Join(t.TempDir(), "overlay.json")
	replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{"players.go": grown}})
	for path, text := range map[string]string{grown: strings.Replace(string(players), profile, profile+"\nLevel int32", 1), overlay: string(replace)} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, part := range []string{"combat.go bots.go", "combat.go loot.go", "combat.go score.go", "combat.go dungeon.go", "gold.go"} {
		args := append([]string{"list", "-export", "-overlay", overlay, "game.go", "players.go"}, strings.Fields(part)...)
		if output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
			t.Errorf("with %s: %s", part, output)
		}
	}
}
