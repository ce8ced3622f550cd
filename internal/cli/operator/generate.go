package operator

import (
	"context"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli/generate"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func (a *app) generateCommand() *cobra.Command {
	var options generate.Options
	cmd := &cobra.Command{
		Use:   "generate --lang LANGUAGE --out DIR",
		Short: "Write typed fragments, inputs, events and globals for a client",
		Long: `Writes typed fragments, inputs, events and globals for a client, from the schema of the
running world. The code goes on working under later schemas. Only files that this
command has written are replaced.`,
		Example: "  coordinator generate --lang csharp --out Assets/Net\n  coordinator generate --lang typescript --out src\n  coordinator generate --lang go --out game",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.Check(); err != nil {
				return err
			}
			schema, err := a.clientSchema(cmd.Context())
			if err != nil {
				return err
			}
			files, err := generate.Write(schema, options)
			if err != nil {
				return err
			}
			return a.print(map[string]any{"files": files}, "Generated %s.", strings.Join(files, ", "))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Language, "lang", "", "the `LANGUAGE`: "+strings.Join(generate.Languages, ", "))
	flags.StringVar(&options.Dir, "out", "", "the folder `DIR` to write to; it is made if need be")
	flags.StringVar(&options.Package, "package", "", "the `NAME` of the Go package or the C# namespace (default: from the folder, or the simulation)")
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions(generate.Languages, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

// clientSchema returns the schema as the clients get it.
func (a *app) clientSchema(ctx context.Context) (schema string, err error) {
	err = a.try(ctx, reading, func(ctx context.Context, _ operatorClient) error {
		reply, err := a.link.world(a.link.current).Describe(ctx, connect.NewRequest(&pb.DescribeRequest{}))
		if err == nil {
			schema = reply.Msg.GetSchema()
		}
		return err
	})
	return schema, err
}
