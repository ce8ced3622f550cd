package nodecmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/throng-sim/throng/internal/node"
)

// backUpFolder is what --backup-to does in place of running a node.
func backUpFolder(f *flags, stdout io.Writer) error {
	switch {
	case f.backupTo == "":
		return errors.New("--shards-from needs --backup-to FILE")
	case f.dir == "":
		return errors.New("--backup-to needs the --data-dir of a stopped node; for a running world, use coordinator snapshot save")
	}
	saved, err := node.BackUpFolder(f.backupTo, append([]string{f.dir}, f.shardsFrom...))
	if err != nil {
		return fmt.Errorf("cannot make a backup of %s: %w", f.dir, err)
	}
	if f.json {
		return json.NewEncoder(stdout).Encode(saved)
	}
	_, err = fmt.Fprintln(stdout, strings.TrimSpace(fmt.Sprintf("Saved ticks %d to %d in %s.\n%s", saved.Tick, saved.LastTick, f.backupTo, saved.Caveat)))
	return err
}
