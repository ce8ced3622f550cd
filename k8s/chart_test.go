package k8s

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/throng-sim/throng/internal/testing/testenv"
)

// manifests has every plain value of some objects, as JSON, by a path such as "Service/throng.spec.ports.0.port".
type manifests map[string]string

func parseManifests(t *testing.T, text string) manifests {
	t.Helper()
	m := manifests{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return m
		}
		if err != nil {
			t.Fatal(err)
		}
		if metadata, ok := o["metadata"].(object); ok {
			m.add(fmt.Sprint(o["kind"], "/", metadata["name"]), o)
		}
	}
}

func (m manifests) add(path string, value any) {
	before := len(m)
	switch value := value.(type) {
	case object:
		for key, field := range value {
			m.add(path+"."+key, field)
		}
	case []any:
		for i, item := range value {
			m.add(fmt.Sprint(path, ".", i), item)
		}
	}
	if len(m) == before {
		text, _ := json.Marshal(value) // It is a scalar, or empty.
		m[path] = string(text)
	}
}

// render runs a tool on this folder. It reads the files first, so that a cached result does not outlive a change to them.
func render(t *testing.T, tool string, args ...string) (string, error) {
	t.Helper()
	path := testenv.Tool(t, tool)
	if err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			read(t, name)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return run("", timeLimit, append([]string{path}, args...)...)
}

func chart(t *testing.T, release string, args ...string) manifests {
	t.Helper()
	text, err := render(t, "helm", append([]string{"template", release, "./chart"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return parseManifests(t, text)
}

func TestChartEqualsTheManifests(t *testing.T) {
	got := chart(t, "throng")
	text, err := render(t, "kubectl", "kustomize", ".")
	if err != nil {
		t.Fatal(err)
	}
	// Only Kustomize adds a hash to the ConfigMap's name.
	want := parseManifests(t, regexp.MustCompile(`throng-scenario-\w+`).ReplaceAllString(text, "throng-scenario"))
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if got[path] != want[path] {
			t.Errorf("%s: the chart has %#q, and the manifests have %#q", path, got[path], want[path])
		}
	}
}

func TestChartTakesValues(t *testing.T) {
	const (
		world   = "StatefulSet/arena.spec.template.spec."
		gateway = "Deployment/arena-gateway.spec.template.spec."
	)
	for _, c := range []struct {
		args string
		want manifests
	}{
		{"--values=testdata/studio.yaml", manifests{
			"StatefulSet/arena.spec.replicas":                                               `5`,
			"StatefulSet/arena.spec.volumeClaimTemplates.0.spec.storageClassName":           `"ssd"`,
			"StatefulSet/arena.spec.template.metadata.annotations.prometheus.io/scrape":     `"false"`,
			"ConfigMap/arena-scenario.data.map.txt":                                         `"#.#\n"`,
			"Secret/keys.metadata.name":                                                     `"keys"`,
			"Service/arena-gateway.spec.type":                                               `"LoadBalancer"`,
			"NetworkPolicy/arena.spec.egress.2.ports.0.port":                                `443`,
			"HorizontalPodAutoscaler/arena-gateway.spec.metrics.1.pods.target.averageValue": `"2000"`,

			world + "containers.0.args.0":                        `"--checkpoint-every=30s"`,
			world + "containers.0.env.5.value":                   `"3"`,
			world + "containers.0.env.10.value":                  `"2048MiB"`,
			world + "containers.0.env.11.name":                   `"THRONG_MIGRATE"`,
			world + "containers.0.env.12.name":                   "",
			world + "containers.0.readinessProbe.httpGet.scheme": `"HTTPS"`,
			world + "volumes.2.name":                             `"assets"`,

			gateway + "containers.0.image":            `"studio/arena:7"`,
			gateway + "containers.0.env.4.value":      `"arena-peers"`,
			gateway + "containers.0.env.8.value":      `"700MiB"`,
			gateway + "volumes.0.secret.secretName":   `"keys"`,
			gateway + "terminationGracePeriodSeconds": `65`,
		}},
		{"--set=gateways.autoscaler.enabled=false,gateways.replicas=4,world.replicas=1", manifests{
			"Deployment/arena-gateway.spec.replicas":     `4`,
			"HorizontalPodAutoscaler/arena-gateway.kind": "",
			world + "containers.0.env.5.value":           `"1"`,
		}},
		{"--set=gateways.enabled=false", manifests{
			"Deployment/arena-gateway.kind": "", "Service/arena-gateway.kind": "", "NetworkPolicy/arena-gateway.kind": "",
			"NetworkPolicy/arena.kind": `"NetworkPolicy"`, "Service/arena.spec.ports.1.targetPort": `"webtransport"`,
			world + "containers.0.ports.1.name": `"webtransport"`,
		}},
	} {
		got := chart(t, "arena", c.args)
		for path, want := range c.want {
			if got[path] != want {
				t.Errorf("with %s, %s is %#q, want %#q", c.args, path, got[path], want)
			}
		}
		// Two releases in one namespace must not select each other's pods.
		for path, value := range got {
			if strings.HasSuffix(path, "app.kubernetes.io/name") && !strings.HasPrefix(value, `"arena`) {
				t.Errorf("with %s, %s is %s", c.args, path, value)
			}
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for value, cause := range map[string]string{
		"world.replica=5":                    "replica",
		"world.replicas=many":                "replicas",
		"world.resources.limits.memory=1g":   "memory",
		"gateways.extraEnv[0].value=x":       "name",
		"gateways.autoscaler.minReplicas=20": "above maxReplicas",
	} {
		_, err := render(t, "helm", "template", "throng", "./chart", "--set", value)
		if _, said, _ := strings.Cut(fmt.Sprint(err), "Error:"); !strings.Contains(said, cause) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
