package arithmetic

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"
)

const asChild = "ARITHMETIC_AS_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(asChild) != "" {
		fmt.Print(Fingerprint())
		return
	}
	m.Run()
}

func inChild(t *testing.T, env ...string) string {
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(append(os.Environ(), asChild+"=1"), env...)
	out, err := child.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestAnotherProcessHasTheSameFingerprint(t *testing.T) {
	own := Fingerprint()
	if other := inChild(t); other != own || !regexp.MustCompile(`^\w+-(un)?fused-[0-9a-f]{8}$`).MatchString(own) {
		t.Errorf("got %q here and %q there", own, other)
	}
}

func TestACPUWithoutFMAHasAnotherFingerprint(t *testing.T) {
	if !cpu.X86.HasFMA || !strings.HasPrefix(Fingerprint(), "amd64-unfused-") {
		t.Skip("only an amd64 build that does not rely on FMA can switch it off")
	}
	if other := inChild(t, "GODEBUG=cpu.fma=off"); other == Fingerprint() {
		t.Errorf("both are %s", other)
	}
}
