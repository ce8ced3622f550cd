package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func (a *app) schema(ctx context.Context) (*contract.Schema, *pb.GetSchemaResponse, error) {
	reply, err := call(ctx, a, reading, operatorClient.GetSchema, &pb.GetSchemaRequest{})
	if err != nil {
		return nil, nil, err
	}
	schema := &contract.Schema{}
	if err := json.Unmarshal([]byte(reply.Schema), schema); err != nil {
		return nil, nil, fmt.Errorf("the node's schema is unreadable: %w", err)
	}
	return schema, reply, nil
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "List the simulation's fragments, signals, inputs and other types",
		Example: "  coordinator schema\n  coordinator --json schema | jq '.inputs[].name'",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, reply, err := a.schema(cmd.Context())
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(json.RawMessage(reply.Schema))
			}
			return a.printTable(schemaTable(schema))
		},
	}
}

func typeText(t *packed.Type) string {
	if t == nil || t.PackedSize == 0 {
		return ""
	}
	return t.String()
}

func schemaTable(schema *contract.Schema) *table {
	t := &table{}
	t.row("KIND", "NAME", "OPTIONS", "TYPE")
	for _, e := range schema.Elements {
		t.row(strings.ReplaceAll(e.Kind, "_", " "), e.Name, notes("%s", map[string]bool{
			"replicated": e.Replicated, "visible": e.Visible,
			"for controller": e.Audience == contract.Controller, "for group": e.Audience == contract.Group,
		}), typeText(e.Type))
	}
	messages := func(kind string, list []contract.Message) {
		for _, m := range list {
			t.row(kind, m.Name, "", typeText(m.Type))
		}
	}
	messages("signal", schema.Signals)
	messages("input", schema.Inputs)
	messages("player input", schema.PlayerInputs)
	messages("event", schema.Events)
	messages("record", schema.Records)
	for _, g := range schema.Globals {
		t.row("global", g.Name, notes("%s", map[string]bool{"replicated": g.Replicated}), typeText(g.Type))
	}
	for _, name := range schema.Metrics {
		t.row("metric", name, "", "")
	}
	for _, template := range schema.Templates {
		t.row("template", template.Name, "", "")
	}
	for _, policy := range schema.Policies {
		reach := fmt.Sprintf("radius %v", policy.Radius)
		if policy.Everywhere {
			reach = "everywhere"
		}
		t.row("view policy", policy.Name, reach, strings.Join(policy.Fragments, ", "))
	}
	return t
}

func (a *app) pipelineCommand() *cobra.Command {
	var graph bool
	cmd := &cobra.Command{
		Use:     "pipeline",
		Short:   "Show the order and the cost of the processors",
		Example: "  coordinator pipeline\n  coordinator pipeline --graph | dot -Tsvg > pipeline.svg",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if graph && a.json {
				return errors.New("--graph does not go with --json, whose \"after\" lists hold the same edges")
			}
			reply, err := call(cmd.Context(), a, reading, operatorClient.GetPipeline, &pb.GetPipelineRequest{})
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(reply)
			case graph:
				_, err := io.WriteString(a.out, pipelineGraph(reply.Processors))
				return err
			}
			return a.printTable(pipelineTable(reply.Processors))
		},
	}
	cmd.Flags().BoolVar(&graph, "graph", false, "print a graph in the DOT language of Graphviz")
	return cmd
}

func pipelineTable(processors []*pb.ProcessorCost) *table {
	var total float64
	for _, p := range processors {
		total += p.TotalMs
	}
	t := &table{}
	t.row("PHASE", "PROCESSOR", "GROUP", "ALL SHARDS", "SHARE", "SLOWEST SHARD", "AFTER")
	for _, p := range processors {
		t.row(p.Phase, p.Name+notes(" (%s)", map[string]bool{"off": p.Disabled}), cmp.Or(p.Group, "-"), milliseconds(p.TotalMs),
			fmt.Sprintf("%.0f%%", 100*p.TotalMs/cmp.Or(total, 1)), fmt.Sprintf("%s on %d", milliseconds(p.SlowestMs), p.SlowestShard),
			strings.Join(p.After, ", "))
	}
	return t
}

func pipelineGraph(processors []*pb.ProcessorCost) string {
	var out strings.Builder
	out.WriteString("digraph pipeline {\n  rankdir=LR;\n  node [shape=box];\n")
	var phases []string
	for _, p := range processors {
		if !slices.Contains(phases, p.Phase) {
			phases = append(phases, p.Phase)
		}
	}
	for i, phase := range phases {
		fmt.Fprintf(&out, "  subgraph cluster_%d {\n    label=%q;\n", i, phase)
		for _, p := range processors {
			if p.Phase == phase {
				style := map[bool]string{false: "solid", true: "dashed"}[p.Disabled]
				fmt.Fprintf(&out, "    %q [label=%q, style=%s];\n", p.Name, p.Name+"\n"+milliseconds(p.TotalMs), style)
			}
		}
		out.WriteString("  }\n")
	}
	for _, p := range processors {
		for _, earlier := range p.After {
			fmt.Fprintf(&out, "  %q -> %q;\n", earlier, p.Name)
		}
	}
	return out.String() + "}\n"
}
