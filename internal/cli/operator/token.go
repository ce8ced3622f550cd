package operator

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/cli"
)

const defaultLifetime = 24 * time.Hour

func (a *app) sign(claims auth.Claims) (string, error) {
	secret, err := auth.ReadSecret(a.secretFile)
	if err != nil {
		return "", err
	}
	return auth.New(secret).Sign(claims)
}

func (a *app) tokenCommand() *cobra.Command {
	var role, key, world string
	var session cli.Count
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "token --secret-file FILE --role operator|backend|player",
		Short: "Print a token; needs no node",
		Example: `  export THRONG_TOKEN=$(coordinator token --secret-file secret --role operator)
  coordinator token --secret-file secret --role backend --ttl 720h`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if a.secretFile == "" || role == "" {
				return errors.New("token needs --secret-file FILE and --role operator, backend or player")
			}
			if lifetime <= 0 {
				return errors.New("--ttl must be above 0")
			}
			// A token counts whole seconds, so round up.
			expires := time.Now().Add(lifetime).Add(time.Second - 1).Truncate(time.Second)
			token, err := a.sign(auth.Claims{Role: auth.Role(role), Key: key, Session: uint64(session), World: world, Expires: expires})
			if err != nil {
				return err
			}
			return a.print(map[string]any{"token": token, "role": role, "expires": expires.UTC()}, "%s", token)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&role, "role", "", "the `ROLE`: operator, backend or player")
	flags.DurationVar(&lifetime, "ttl", defaultLifetime, "how long the token lasts")
	flags.StringVar(&key, "key", "", "a player's `KEY`, or an operator's name for the log")
	flags.StringVar(&world, "world", "", "the `ID` of the only world that takes the token, as \"status\" shows it")
	flags.Var(&session, "session", "a player's session, as its admission returned it")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions([]string{"operator", "backend", "player"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
