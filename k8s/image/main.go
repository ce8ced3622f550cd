// Image builds a node's container image as a tarball, with no container engine and no base
// image. Run it in the module of the simulation:
//
//	go run github.com/throng-sim/throng/k8s/image -tag arena:v1 -o arena.tar .
//
// It uses the standard library alone, so it adds nothing to that module's dependencies.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
)

const commands = "github.com/throng-sim/throng/cmd/"

var taggedName = regexp.MustCompile(`^[a-z0-9][a-z0-9._/:-]*:\w[\w.-]{0,127}$`)

func main() {
	tag := flag.String("tag", "throng-node:dev", "the image's `NAME:TAG`")
	output := flag.String("o", "throng-node.tar", "the `FILE` to write")
	arch := flag.String("arch", runtime.GOARCH, "the `GOARCH` of the machines that will run it")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: image [flags] [PACKAGE]\n\nPACKAGE is the simulation's main package. The default is the node with the built-in simulations.\n\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(*tag, *output, *arch, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Printf("%s holds %s for linux/%s\n", *output, *tag, *arch)
}

func run(tag, output, arch string, args []string) error {
	if len(args) > 1 {
		return errors.New("name one package, after the flags")
	}
	if !taggedName.MatchString(tag) {
		return fmt.Errorf("-tag needs NAME:TAG with the name in lower case, not %q", tag)
	}
	node, err := compile(cmp.Or(append(args, commands+"node")...), arch)
	if err != nil {
		return err
	}
	coordinator, err := compile(commands+"coordinator", arch)
	if err != nil {
		return err
	}
	image, err := archive(tag, arch, node, coordinator)
	if err != nil {
		return err
	}
	return os.WriteFile(output, image, 0o666)
}

// compile returns a static executable. The Dockerfile uses the same flags.
func compile(pkg, arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "throng-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "program")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("cannot build %s: %w", pkg, err)
	}
	program, err := os.ReadFile(path)
	if err == nil && string(program[:min(len(program), 4)]) != "\x7fELF" {
		return nil, fmt.Errorf("%s is not a main package", pkg)
	}
	return program, err
}
