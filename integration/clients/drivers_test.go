package clients

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/internal/cli/generate"
	"github.com/throng-sim/throng/internal/testing/dotnet"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
)

// driver is a program that plays through one client.
type driver struct {
	name    string
	command []string
}

// project is a user's folder, outside the checkout. It has a driver's source, the code for the
// running world in "game", and in "wild" that for names which no simulation may register.
type project struct {
	*testing.T
	dir, root string
}

// buildDrivers builds side by side. A language whose tools are missing is skipped, and the others play without it.
func buildDrivers(t *testing.T, n *harness.Node) (drivers []driver) {
	languages := []struct {
		name  string
		build func(project) []driver
	}{{"go", buildGo}, {"typescript", buildJavaScript}, {"csharp", buildCSharp}}
	built := make([][]driver, len(languages))
	var builds sync.WaitGroup
	for i, language := range languages {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", language.name))); err != nil {
			t.Fatal(err)
		}
		n.Do("generate", "--lang", language.name, "--out", filepath.Join(dir, "game"))
		must(generate.Write(wildSchema(), generate.Options{Language: language.name, Dir: filepath.Join(dir, "wild")}))
		builds.Go(func() {
			t.Run(language.name, func(t *testing.T) { built[i] = language.build(project{t, dir, testenv.Root(t)}) })
		})
	}
	builds.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return slices.Concat(built...)
}

// wildNames try to end a string or a comment, to collide, and to hide what generated code refers to.
var wildNames = []string{
	`"; panic(1); "`, "a\nb\r\u0085\u2028\u202e", "*/ x /*", "</summary>", `\u000a\`, "`${x}`", "%d{0}", "../../x", "名前", "😀", "9", "_", " ", "\x00",
	"a-b", "a.b", "a_b", "aB", "AB", "a_b_2", "a_b_name", "a_b_of", "a_b_input", strings.Repeat("long", 300), strings.Repeat("long", 301),
	"class", "type", "int", "string", "object", "client", "ecs", "system", "throng", "types", "fragments", "template", "templates", "schema", "entity",
	"constructor", "toString", "__proto__", "equals", "get_hash_code", "get_type", "send", "input_name", "name", "read", "write", "value",
}

// wildSchema has each of those names for a message of every kind, and for a field.
func wildSchema() string {
	type object = map[string]any
	number := object{"kind": "uint8", "packed_size": 1}
	pair := object{"kind": "struct", "packed_size": 2, "fields": []object{{"name": "a", "type": number}, {"name": "A", "type": number, "packed_offset": 1, "default": "3"}}}
	pairs := object{"kind": "array", "len": 2, "elem": pair, "packed_size": 4}
	shapes := []object{
		pair, number, pairs, {"kind": "struct"}, {"kind": "text", "len": 3, "packed_size": 5}, {"kind": "entity", "packed_size": 8},
		{"kind": "list", "len": 2, "elem": pairs, "packed_size": 10},
	}
	var messages, fields []object
	size := 0
	for i, name := range wildNames {
		shape := shapes[i%len(shapes)]
		messages = append(messages, object{"name": name, "type": shape})
		fields = append(fields, object{"name": name, "type": shape, "packed_offset": size})
		bytes, _ := shape["packed_size"].(int)
		size += bytes
	}
	fields = append(fields, object{"name": "all", "type": number, "packed_offset": size})
	messages = append(messages, object{"name": "all", "type": object{"kind": "struct", "fields": fields, "packed_size": size + 1}})
	return string(must(json.Marshal(object{
		"format": 1, "simulation": "*/\nwild", "fragments": messages, "inputs": messages, "events": messages, "globals": messages, "templates": messages,
	})))
}

func (p project) write(name, text string) {
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600); err != nil {
		p.Fatal(err)
	}
}

func (p project) run(command ...string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), command[0], command[1:]...)
	cmd.Dir = p.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, output)
	}
	return string(output)
}

func buildGo(p project) []driver {
	p.write("go.mod", "module driver\n\ngo 1.26.0\n")
	p.run("go", "work", "init", ".", p.root)
	p.run("go", "build", "-o", "driver.exe", ".")
	return []driver{{"Go", []string{filepath.Join(p.dir, "driver.exe")}}}
}

// buildJavaScript installs the packed client. It checks the driver, which is plain JavaScript, and compiles and runs a program in TypeScript.
func buildJavaScript(p project) []driver {
	node, npm := testenv.Tool(p, "node"), testenv.Tool(p, "npm")
	modules := filepath.Join(p.root, "node_modules")
	if _, err := os.Stat(filepath.Join(modules, "typescript")); err != nil {
		testenv.Missing(p, `needs "npm ci" at the root of the repository`)
	}
	// Go runs a cached test again only for files that the test itself has looked at.
	for _, source := range must(filepath.Glob(filepath.Join(p.root, "replication", "js", "*.js*"))) {
		must(os.Stat(source))
	}
	p.write("package.json", `{"type": "module", "private": true}`)
	listing := p.run(npm, "pack", "--offline", filepath.Join(p.root, "replication", "js"))
	if strings.Contains(listing, "embed.go") || strings.Contains(listing, "test/") {
		p.Errorf("the package holds too much:\n%s", listing)
	}
	p.run(npm, "install", "--offline", "--no-audit", "--no-fund", must(filepath.Glob(filepath.Join(p.dir, "*.tgz")))[0])
	p.run(node, filepath.Join(modules, "typescript", "bin", "tsc"), "--typeRoots", filepath.Join(modules, "@types"))
	p.run(node, filepath.Join("out", "typed.js"))
	return []driver{{"JavaScript", []string{node, "--experimental-websocket", filepath.Join(p.dir, "driver.mjs")}}}
}

func buildCSharp(p project) (drivers []driver) {
	built := dotnet.Build(p, "Driver", filepath.Join(p.dir, "*.cs"), filepath.Join(p.dir, "*", "*.cs"))
	// Its folder goes with the subtest, and the project's lasts for the story.
	program := filepath.Join(p.dir, "bin", filepath.Base(string(built)))
	if err := os.CopyFS(filepath.Dir(program), os.DirFS(filepath.Dir(string(built)))); err != nil {
		p.Fatal(err)
	}
	for _, runtime := range dotnet.Runtimes {
		drivers = append(drivers, driver{runtime, []string{testenv.Tool(p, runtime), program}})
	}
	return drivers
}
