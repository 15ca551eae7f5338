package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/internal/logic"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) policyCommand() *cobra.Command {
	var question apiv1.PolicyQuestion
	var rules, uses string
	var risks []string
	check := &cobra.Command{
		Use: "check TYPE [TARGET]", Args: arguments(1, 2),
		Short: "Say what would be decided for an effect, and by which rule",
		Long: `Says what would be decided for an effect, and records nothing. It goes by the rules in force, by those in --rules,
or with --run by all that the run is judged by, its declaration and checkpoints included.`,
		Example: `  hbledger policy check publishRemote origin/main --risk force
  hbledger policy check writeFile .github/workflows/ci.yml --rules rules.yaml
  hbledger policy check accessSecret ~/.npmrc --run release-7`,
		RunE: func(cmd *cobra.Command, args []string) error {
			effect := &question.Effect
			if effect.Type, effect.Uses = events.SideEffect(args[0]), events.Ref(uses); len(args) > 1 {
				effect.Target = args[1]
			}
			for _, risk := range risks {
				effect.Risk = append(effect.Risk, events.Risk(risk))
			}
			verdict, err := a.checkPolicy(cmd.Context(), question, rules)
			if err != nil {
				return err
			}
			return a.print(verdict, func() { report.Verdict(a.out, *effect, verdict, question.Run != "") })
		},
	}
	flags := check.Flags()
	flags.StringVar(&rules, "rules", "", "a `file` of rules to go by; no ledger is then needed")
	flags.StringVar(&question.Run, "run", "", "the `run` that the effect would come next in")
	flags.StringSliceVar(&risks, "risk", nil, "the effect's risk `tags`, such as force")
	flags.StringVar(&uses, "uses", "", "the `name` of the Skill or Adapter that causes the effect")
	flags.StringVar(&question.Effect.Stage, "stage", "", "the effect's `stage`")
	flags.StringVar(&question.Effect.Call, "call", "", "the `id` of the effect's tool call")
	flags.StringVar(&question.Workspace, "workspace", "", "the `directory` that relative targets and globs are within")
	flags.StringVar(&question.Home, "home", "", "the `directory` that ~ stands for")
	check.MarkFlagsMutuallyExclusive("rules", "run")
	return family("policy", groupRecord, "Ask what policy says", check)
}

func (a *app) checkPolicy(ctx context.Context, question apiv1.PolicyQuestion, rulesFile string) (verdict projections.Verdict, err error) {
	if err := checkWords(question.Effect); err != nil {
		return verdict, err
	}
	if rulesFile != "" {
		rules, err := a.readRules(rulesFile)
		if err != nil {
			return verdict, err
		}
		compiled, err := service.CompileRules(rules.Objects)
		if err != nil {
			return verdict, err
		}
		return service.CheckInNewRun(compiled, question), nil
	}
	err = a.connect(ctx, reads, func(s session) (err error) {
		if question.Run != "" {
			if question.Run, err = s.resolve(ctx, question.Run); err != nil {
				return err
			}
		}
		return s.Call(ctx, http.MethodPost, client.Path(nil, "policy", "check"), question, &verdict)
	})
	return verdict, err
}

// checkWords refuses a misspelling, which would otherwise get an answer to another question.
func checkWords(effect events.Effect) error {
	if _, faults := huoban.ValidDeclarations(events.Declare(effect.Type), logic.Newest); len(faults) > 0 {
		return errors.New(faults[0].Message)
	}
	for _, risk := range effect.Risk {
		if !risk.Known() {
			return fmt.Errorf("%q is not a risk tag; want %s, or one that starts with x-", risk, riskWords)
		}
	}
	return nil
}
