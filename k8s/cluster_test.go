package k8s

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/internal/testing/testenv"
)

const timeLimit = 2 * time.Minute

// cluster is a deployment of the manifests in a namespace of its own.
type cluster struct {
	*testing.T
	kubeconfig, namespace string
	began                 time.Time
}

func newCluster(t *testing.T) *cluster {
	kubeconfig := os.Getenv("THRONG_TEST_KUBECONFIG")
	if kubeconfig == "" {
		t.Skip("set THRONG_TEST_KUBECONFIG to the kubeconfig of a cluster to test on; see docs/kubernetes.md")
	}
	c := &cluster{t, kubeconfig, "throng-test-" + strings.ToLower(rand.Text()[:6]), time.Now()}
	c.kubectl("create", "namespace", c.namespace)
	t.Cleanup(func() {
		if t.Failed() {
			c.showState()
		}
		c.kubectl("delete", "namespace", c.namespace, "--wait=false")
	})
	c.kubectl("label", "namespace", c.namespace, "pod-security.kubernetes.io/enforce=restricted")
	return c
}

func run(dir string, timeout time.Duration, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return string(out), err
}

func (c *cluster) must(out string, err error) string {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
	return out
}

func (c *cluster) try(args ...string) (string, error) {
	return run("", timeLimit, append([]string{"kubectl", "--kubeconfig", c.kubeconfig, "--namespace", c.namespace}, args...)...)
}

func (c *cluster) kubectl(args ...string) string {
	c.Helper()
	return c.must(c.try(args...))
}

// note logs a step, with the time since the test began.
func (c *cluster) note(format string, args ...any) {
	c.Helper()
	c.Logf("%.0f s: %s", time.Since(c.began).Seconds(), fmt.Sprintf(format, args...))
}

// meanwhile starts some work. The function that it returns waits for that, and must be called by the test's goroutine.
func (c *cluster) meanwhile(work func() (string, error)) (await func() string) {
	result := sync.OnceValues(work)
	go result() //nolint:errcheck // await checks it
	c.Cleanup(func() { _, _ = result() })
	return func() string { return c.must(result()) }
}

// images has the name of each image that an earlier test has loaded, by its package.
var images sync.Map

// loadImage starts to build the image of a main package and load it into the cluster. The result gives its name.
func (c *cluster) loadImage(pkg string) (await func() string) {
	name, file, root := "throng-node:test-"+strings.ToLower(rand.Text()[:8]), filepath.Join(c.TempDir(), "image.tar"), testenv.Root(c)
	return c.meanwhile(func() (string, error) {
		if loaded, ok := images.Load(pkg); ok {
			return loaded.(string), nil
		}
		if _, err := run(root, 10*time.Minute, "go", "run", "./k8s/image", "-tag", name, "-o", file, pkg); err != nil {
			return "", err
		}
		load := strings.Fields(cmp.Or(os.Getenv("THRONG_TEST_LOAD_IMAGE"), "kind load image-archive"))
		if _, err := run("", timeLimit, append(load, file)...); err != nil {
			return "", err
		}
		images.Store(pkg, name)
		return name, nil
	})
}

func scenario(w oracle.Phold) string {
	return fmt.Sprintf("simulation: phold\nseed: %d\nparams: {entities: %d, events: %d, speed: %d, max_delay: %d}\n", w.Seed, w.Entities, w.Events, w.Speed, w.MaxDelay)
}

// deploy applies the manifests with another image and scenario and with an archive, as a user's overlay would.
func (c *cluster) deploy(image string, w oracle.Phold) {
	dir := c.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "base"), os.DirFS(".")); err != nil {
		c.Fatal(err)
	}
	for _, name := range []string{"archive.yaml", "archive-patch.yaml"} {
		c.must("", os.Rename(filepath.Join(dir, "base", "testdata", name), filepath.Join(dir, name)))
	}
	_, tag, _ := strings.Cut(image, ":")
	for name, content := range map[string]string{
		"scenario.yaml": scenario(w),
		"kustomization.yaml": `resources: [base, archive.yaml]
patches: [{path: archive-patch.yaml}]
configMapGenerator: [{name: throng-scenario, behavior: replace, files: [scenario.yaml]}]
images: [{name: throng-node, newTag: ` + tag + "}]\n",
	} {
		c.must("", os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	c.kubectl("create", "secret", "generic", "throng-secret", "--from-literal=secret="+rand.Text())
	c.kubectl("apply", "-k", dir)
	c.startClient(image)
}

// install installs the chart with one gateway, and has it make the secret.
func (c *cluster) install(image string, w oracle.Phold) {
	_, tag, _ := strings.Cut(image, ":")
	c.helm("install", "--values", writeJSON(c, object{
		"image": object{"tag": tag}, "scenario": scenario(w), "secret": object{"value": rand.Text()},
		"gateways": object{"autoscaler": object{"minReplicas": 1, "maxReplicas": 1}, "resources": object{"requests": object{"cpu": "50m"}}},
	}))
	c.startClient(image)
}

func (c *cluster) helm(command string, args ...string) {
	c.Helper()
	helm := []string{testenv.Tool(c, "helm"), "--kubeconfig", c.kubeconfig, "--namespace", c.namespace, command, "throng", "./chart"}
	c.must(run("", timeLimit, append(helm, args...)...))
}

// startClient starts a pod to run the coordinator in, so the test needs no route into the cluster.
func (c *cluster) startClient(image string) {
	c.until("the namespace has its service account", func() error {
		_, err := c.try("get", "serviceaccount", "default")
		return err
	})
	file := filepath.Join(c.TempDir(), "client.yaml")
	c.must("", os.WriteFile(file, []byte(strings.Replace(string(read(c, "testdata/client.yaml")), "throng-node", image, 1)), 0o600))
	c.kubectl("apply", "-f", file)
	c.kubectl("wait", "--for=condition=Ready", "pod/client", "--timeout=90s")
}

// coordinator runs a command through the client Service, and decodes its output into result.
func (c *cluster) coordinator(result any, args ...string) error {
	out, err := c.try(append([]string{"exec", "client", "--", "coordinator", "--addr", "throng:7470", "--json"}, args...)...)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal([]byte(out), result)
}

func (c *cluster) until(what string, check func() error) {
	c.Helper()
	for deadline := time.Now().Add(timeLimit); ; time.Sleep(300 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s: %v", what, err)
		}
	}
}

type status struct {
	State, Leader     string
	Tick, Recoveries  uint64
	History, Revision uint64
	Degraded          bool
	// Nodes are those of the world.
	Nodes    []member
	Gateways []string
}

type member struct {
	Name, Role              string
	Alive, Staged, Outdated bool
	Shards                  int
}

// UnmarshalJSON sets the gateways apart from the other nodes.
func (s *status) UnmarshalJSON(text []byte) error {
	type plain status
	*s = status{}
	err := json.Unmarshal(text, (*plain)(s))
	isGateway := func(n member) bool { return n.Role == "gateway" }
	for _, n := range s.Nodes {
		if isGateway(n) {
			s.Gateways = append(s.Gateways, n.Name)
		}
	}
	s.Nodes = slices.DeleteFunc(s.Nodes, isGateway)
	return err
}

// settled waits until so many pods are ready and all of them run shards of a sound, advancing world.
func (c *cluster) settled(nodes int) status {
	c.Helper()
	var s status
	c.until(fmt.Sprintf("%d nodes run the world", nodes), func() error {
		ready, err := c.try("get", "statefulset", "throng", "-o", "jsonpath={.status.readyReplicas}/{.status.replicas}")
		if err != nil || ready != fmt.Sprintf("%d/%[1]d", nodes) {
			return cmp.Or(err, fmt.Errorf("%s pods are ready", ready))
		}
		before := s.Tick
		if err := c.coordinator(&s, "status"); err != nil {
			return err
		}
		sound := s.State == "running" && !s.Degraded && len(s.Nodes) == nodes && before > 0 && s.Tick > before
		for _, n := range s.Nodes {
			sound = sound && n.Alive && n.Shards > 0
		}
		if !sound {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	return s
}

func (c *cluster) showState() {
	for _, args := range [][]string{
		{"get", "pods", "-o", "wide"},
		{"exec", "throng-0", "--", "coordinator", "status"},
		{"logs", "--selector", "app.kubernetes.io/name in (throng, throng-gateway)", "--prefix", "--tail=30", "--ignore-errors"},
	} {
		out, err := c.try(args...)
		c.Log("\n"+out, err)
	}
}
