package operator

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/jsonc"

	"github.com/throng-sim/throng/internal/base/textfile"
	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	pb "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/signals"
)

const maxPayloadFile = 1 << 20

// inputSender makes cmd send the input that build returns, under an idempotency key so that it can be retried.
func (a *app) inputSender(cmd *cobra.Command, build func(args []string) (*pb.ApplyRequest, error), show func(*pb.ApplyResponse) error) *cobra.Command {
	key := cmd.Flags().String("idempotency-key", "", "a `KEY` that makes running this command again harmless (default: a random one)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := build(args)
		if err != nil {
			return err
		}
		request.IdempotencyKey = cmp.Or(*key, rand.Text())
		reply, err := call(cmd.Context(), a, changing, operatorClient.Apply, request)
		if _, unknown := errors.AsType[unknownOutcomeError](err); unknown {
			return fmt.Errorf("%w; to try again without sending it twice, pass --idempotency-key %s", err, request.IdempotencyKey)
		}
		if err != nil {
			return err
		}
		return show(reply)
	}
	return cmd
}

// describeTick words the tick of an input.
func describeTick(reply *pb.ApplyResponse) string {
	if reply.Pending {
		return fmt.Sprintf("in tick %d, once the paused world runs it", reply.Tick)
	}
	return fmt.Sprintf("in tick %d", reply.Tick)
}

// readPayload returns JSON that is given as such, or as @FILE.
func readPayload(text string) (string, error) {
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		content, err := textfile.Read(path, maxPayloadFile)
		if err != nil {
			return "", err
		}
		text = string(jsonc.ToJSON(content))
	}
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), new(json.RawMessage)); err != nil {
		return "", fmt.Errorf("%.60q is not valid JSON: %w", text, err)
	}
	return strings.ToValidUTF8(text, "\ufffd"), nil
}

func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func (a *app) inputCommand() *cobra.Command {
	return a.inputSender(&cobra.Command{
		Use:               "input NAME [JSON|@FILE]",
		Short:             "Send an input, and print the tick that applied it",
		Long:              "Sends an input and waits until it is applied. While the world is paused, it prints\nthe tick that the input waits for.",
		Example:           `  coordinator input inject '{"token": 7}'`,
		Args:              arguments(1, 2),
		ValidArgsFunction: a.completeArgs(a.inputNames),
	}, func(args []string) (*pb.ApplyRequest, error) {
		payload, err := readPayload(argument(args, 1))
		return &pb.ApplyRequest{Kind: &pb.ApplyRequest_Input{Input: &pb.ApplyInput{Name: args[0], Payload: payload}}}, err
	}, func(reply *pb.ApplyResponse) error {
		return a.printJSON(map[string]uint64{"tick": reply.Tick})
	})
}

func (a *app) signalCommand() *cobra.Command {
	var to, key, payload string
	delay := cli.Count(1)
	cmd := a.inputSender(&cobra.Command{
		Use:               "signal NAME --to ENTITY|--key KEY",
		Short:             "Send a signal to an entity",
		Example:           "  coordinator signal wake --to 4294967301\n  coordinator signal damage --key alice --delay 30 --payload '{\"amount\": 5}'",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeArgs(a.signalNames),
	}, func(args []string) (_ *pb.ApplyRequest, err error) {
		if delay == 0 || delay > signals.MaxDelay {
			return nil, fmt.Errorf("--delay is from 1 to %d ticks", signals.MaxDelay)
		}
		signal := &pb.ApplySignal{Name: args[0], Delay: uint32(delay)}
		if signal.Target, err = target(to, key, "with --to ENTITY or with --key KEY"); err != nil {
			return nil, err
		}
		signal.Payload, err = readPayload(payload)
		return &pb.ApplyRequest{Kind: &pb.ApplyRequest_Signal{Signal: signal}}, err
	}, func(reply *pb.ApplyResponse) error {
		return a.print(map[string]uint64{"tick": reply.Tick}, "Sent %s, to arrive in tick %d.", describeTick(reply), reply.Tick+uint64(delay))
	})
	cmd.Flags().StringVar(&to, "to", "", "the `ENTITY` that gets it, by ID")
	cmd.Flags().StringVar(&key, "key", "", "the entity that gets it, by `KEY`")
	cmd.Flags().Var(&delay, "delay", "the ticks until it arrives")
	cmd.Flags().StringVar(&payload, "payload", "", "its payload, as `JSON` or @FILE")
	return cmd
}

func (a *app) spawnCommand() *cobra.Command {
	var at, room, key, values string
	cmd := a.inputSender(&cobra.Command{
		Use:               "spawn [TEMPLATE]",
		Short:             "Create an entity from a template, from fragments, or from both",
		Example:           "  coordinator spawn pedestrian --at 120,80\n  coordinator spawn --key probe --at 10,10 --values '{\"velocity\": {\"x\": 2}}'",
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeArgs(a.templateNames),
	}, func(args []string) (*pb.ApplyRequest, error) {
		fragments, err := spawnValues(values, at, room)
		return &pb.ApplyRequest{Kind: &pb.ApplyRequest_Spawn{Spawn: &pb.ApplySpawn{Template: argument(args, 0), Fragments: fragments, Key: key}}}, err
	}, func(reply *pb.ApplyResponse) error {
		if reply.Entity == 0 {
			return a.print(reply, "Spawned %s.", describeTick(reply))
		}
		return a.print(reply, "Spawned %d %s.", reply.Entity, describeTick(reply))
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if room == "" {
			return nil
		}
		_, reply, err := a.schema(cmd.Context())
		if err == nil && !reply.GetWorld().GetKeyed() && !reply.GetWorld().GetRooms() {
			return errors.New("the world has no rooms; they need world.rooms or a keyed partition")
		}
		return err
	}
	cmd.Flags().StringVar(&at, "at", "", "its position, as `X,Y[,Z]`")
	cmd.Flags().Var((*roomFlag)(&room), "room", "the `NAME` of its room")
	a.completeFlag(cmd, "room", a.roomNames)
	cmd.Flags().StringVar(&key, "key", "", "a `KEY` to spawn it under, unique in the world")
	cmd.Flags().StringVar(&values, "values", "", "fragments that add to or replace the template's, as `JSON` or @FILE")
	return cmd
}

// spawnValues adds the fragments that have flags of their own to those of --values.
func spawnValues(values, at, room string) (string, error) {
	text, err := readPayload(values)
	if err != nil || at == "" && room == "" {
		return text, err
	}
	var fragments map[string]json.RawMessage
	if json.Unmarshal([]byte(cmp.Or(text, "{}")), &fragments) != nil || fragments == nil {
		return "", errors.New("--values must be a JSON object of fragments by name")
	}
	if at != "" {
		position, err := parseNumbers("--at", "X,Y or X,Y,Z", at, 2, 3)
		if err != nil {
			return "", err
		}
		if fragments["position"] != nil {
			return "", errors.New("--at and --values both give a position")
		}
		position = append(position, 0)
		fragments["position"] = fmt.Appendf(nil, `{"x":%v,"y":%v,"z":%v}`, position[0], position[1], position[2])
	}
	if room != "" {
		if fragments["throng.room"] != nil {
			return "", errors.New("--room and --values both give a room")
		}
		key := signalqueue.ParseKey(room)
		fragments["throng.room"] = fmt.Appendf(nil, `{"key":{"raw":{"high":"%d","low":"%d"}}}`, key.High, key.Low)
	}
	joined, err := json.Marshal(fragments)
	return string(joined), err
}

func (a *app) destroyCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:     "destroy ENTITY|--key KEY",
		Short:   "Destroy an entity and all that it owns",
		Example: "  coordinator destroy 4294967301\n  coordinator destroy --key probe",
		Args:    arguments(0, 1),
	}
	cmd.Flags().StringVar(&key, "key", "", "name the entity by its `KEY`")
	var id uint64
	return a.inputSender(cmd, func(args []string) (*pb.ApplyRequest, error) {
		victim, err := target(argument(args, 0), key, "by its ID or with --key KEY")
		id = victim.GetId()
		if err == nil && key != "" {
			var found *pb.GetEntityResponse
			found, err = call(cmd.Context(), a, reading, operatorClient.GetEntity, &pb.GetEntityRequest{Target: victim})
			id = found.GetEntity().GetId()
		}
		return &pb.ApplyRequest{Kind: &pb.ApplyRequest_Destroy{Destroy: id}}, err
	}, func(reply *pb.ApplyResponse) error {
		reply.Entity = id
		return a.print(reply, "Destroyed %d %s.", id, describeTick(reply))
	})
}
