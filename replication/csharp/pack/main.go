// Pack writes the C# client into a folder, as a Unity package and as a .nupkg. The second needs the .NET SDK.
//
//	go run ./replication/csharp/pack FOLDER
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const project = "Throng.Client.csproj"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 || strings.HasPrefix(args[0], "-") {
		return errors.New("give one argument: the folder to write the packages to")
	}
	out, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/throng-sim/throng").Output()
	if err != nil {
		return fmt.Errorf("cannot find Throng's source; run this in its checkout, or in a module that requires it: %w", err)
	}
	source := filepath.Join(strings.TrimSpace(string(module)), "replication", "csharp")
	name, archive, err := unityPackage(os.DirFS(source))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
		return err
	}
	fmt.Println("Wrote", filepath.Join(out, name))
	return packNuGet(source, out)
}

// packNuGet writes nothing beside the source, which may be in Go's read-only module cache.
func packNuGet(source, out string) error {
	scratch, err := os.MkdirTemp("", "throng-pack")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cmd := exec.Command("dotnet", "pack", filepath.Join(source, project), "--output", out, "--artifacts-path", scratch, "--disable-build-servers")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cannot make the .nupkg with the .NET SDK: %w", err)
	}
	return nil
}
