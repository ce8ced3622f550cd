// Package cli holds what the node's and the coordinator's command lines have in common.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/scenario"
)

// DefaultAddress is where a node listens, and where the coordinator looks for one.
const DefaultAddress = "127.0.0.1:7470"

// Prepare gives a root command the common behaviour: --version, flags that fall back on the
// environment, and errors that are returned instead of printed.
func Prepare(root *cobra.Command) {
	root.Version = Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlag)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) }
}

// Program returns the name that this program was started by.
func Program() string { return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") }

// Fail prints an error and returns the exit code for it.
func Fail(stderr io.Writer, program string, err error) int {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = Printable(strings.ReplaceAll(line, "\t", "    "))
	}
	fmt.Fprintf(stderr, "%s: %s\n", program, strings.Join(lines, "\n"))
	return 1
}

// Printable escapes the characters that could steer a terminal or break a table.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func explainFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return fmt.Errorf("%w; %s", err, suggest.Hint("--"+unknown.GetSpecifiedName(), names))
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// readEnvironment fills the flags that were not given from THRONG_* variables.
// A flag that may be repeated takes one value a line, or values divided by ';'.
func readEnvironment(flags *pflag.FlagSet) error {
	var failure error
	flags.VisitAll(func(f *pflag.Flag) {
		variable := "THRONG_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		text := os.Getenv(variable)
		if f.Changed || text == "" || f.Name == "help" || f.Name == "version" || failure != nil {
			return
		}
		values := []string{text}
		if f.Value.Type() == "stringArray" {
			values = strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\n' || r == '\r' })
		}
		for _, value := range values {
			if err := flags.Set(f.Name, strings.TrimSpace(value)); err != nil {
				failure = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	return failure
}

// Count is a flag for a whole number, written as in a scenario: 1000, 1_000 or 1e3.
type Count uint64

// Set implements pflag.Value.
func (c *Count) Set(text string) error {
	whole, err := scenario.ParseWhole(text)
	*c = Count(whole)
	return err
}

// String implements pflag.Value.
func (c *Count) String() string { return strconv.FormatUint(uint64(*c), 10) }

// Type implements pflag.Value.
func (c *Count) Type() string { return "N" }

const module = "github.com/throng-sim/throng"

// Release returns the version of the main module, or "devel" if the build recorded none.
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Version describes this build. In a user's program it also names the version of Throng.
func Version() string {
	details := fmt.Sprintf("%s, %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == module {
				details = "throng " + dependency.Version + ", " + details
			}
		}
	}
	return fmt.Sprintf("%s (%s)", Release(), details)
}
