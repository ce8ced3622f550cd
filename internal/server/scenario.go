package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/base/textfile"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/scenario"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// maxRevisionBytes holds a scenario and its text files, also as JSON.
	maxRevisionBytes = 2 * (scenario.MaxBytes + scenario.MaxFileBytes)
	// maxChanges is how many are listed.
	maxChanges = 1000
)

func (o *operator) GetScenario(context.Context, *connect.Request[pb.GetScenarioRequest]) (*connect.Response[pb.GetScenarioResponse], error) {
	if _, err := o.world(); err != nil {
		return nil, err
	}
	revision, program := o.node.Revision()
	s := program.Scenario()
	text, err := s.YAML()
	return respond(&pb.GetScenarioResponse{Revision: revision, Yaml: text, Json: string(s.JSON()), Defaults: listChanges(s.Untaken())}, err)
}

func (o *operator) ReviseScenario(ctx context.Context, r *connect.Request[pb.ReviseScenarioRequest]) (*connect.Response[pb.ReviseScenarioResponse], error) {
	if _, err := o.world(); err != nil {
		return nil, err
	}
	request, response := r.Msg, &pb.ReviseScenarioResponse{}
	if request.FileName != "" && request.Defaults {
		return nil, invalid("a file is laid over the build's defaults anyway, so give one or the other")
	}
	proposal, err := o.node.Propose(ctx, scenario.Edit{
		Name: request.FileName, File: request.File, Dir: request.AssetDir, Defaults: request.Defaults, Set: request.Set, Unset: request.Unset,
		Open: func(path string, known []byte) ([]byte, error) { return openText(request, response, path, known) },
	})
	if response.NeedsText != "" {
		return respond(response, nil)
	}
	if err != nil {
		return nil, err
	}
	response.Changes, response.Revision, response.Tick = listChanges(proposal.Changes), proposal.Base, o.node.Status().GetTick()
	// A repeat of a change that has been made finds nothing to do, and so is no conflict.
	if len(proposal.Changes) == 0 {
		return respond(response, nil)
	}
	if base := request.BaseRevision; base != 0 && base != proposal.Base {
		return nil, fmt.Errorf("%w: the change was made for revision %d, and the world is at revision %d; look at it again", node.ErrRefused, base, proposal.Base)
	}
	var effects []contract.Migrated
	if request.DryRun {
		effects, err = o.node.Try(ctx, proposal.Base, proposal.Program)
	} else {
		o.audit(ctx, r.Peer(), "scenario apply").Uint64("base", proposal.Base).Int("changes", len(proposal.Changes)).Msg(audited)
		response.Revision, response.Tick, effects, err = o.node.Revise(ctx, proposal.Base, proposal.Program)
	}
	for _, effect := range effects {
		response.Effects = append(response.Effects, &pb.ScenarioEffect{Entities: effect.Entities, What: effect.What})
	}
	return respond(response, err)
}

// openText returns a text file of a revision. If the caller has yet to be asked for it, it says so in the response.
func openText(request *pb.ReviseScenarioRequest, response *pb.ReviseScenarioResponse, path string, known []byte) ([]byte, error) {
	raw, given := request.Texts[path]
	lacking := slices.Contains(request.Lacking, path)
	switch {
	case given:
		return textfile.Normalize(path, raw)
	// Without a file, a path means nothing on the caller's machine unless it is new.
	case known != nil && (lacking || request.FileName == ""):
		return known, nil
	case lacking:
		return nil, fmt.Errorf("there is no file %s, and the world has no text of that name", path)
	}
	response.NeedsText = path
	return nil, errors.New("the caller has not sent it")
}

func listChanges(changes []scenario.Change) (listed []*pb.ScenarioChange) {
	for _, c := range changes[:min(len(changes), maxChanges)] {
		listed = append(listed, &pb.ScenarioChange{Path: c.Path, From: c.From, To: c.To})
	}
	if extra := len(changes) - maxChanges; extra > 0 {
		listed = append(listed, &pb.ScenarioChange{Path: fmt.Sprintf("(%d more)", extra)})
	}
	return listed
}

// noteUntaken tells the log of the defaults that this build has changed and the world has not taken.
func (o *operator) noteUntaken(s *scenario.Scenario) {
	var lines []string
	for _, c := range listChanges(s.Untaken()) {
		lines = append(lines, fmt.Sprintf("%s: %s -> %s", c.Path, c.From, c.To))
	}
	if len(lines) > 0 {
		o.log.Warn().Strs("differences", lines[:min(len(lines), 20)]).
			Msg(`this build's defaults differ from the world's scenario, which stays in force; "coordinator scenario diff --defaults" lists them, and "apply --defaults" takes them`)
	}
}
