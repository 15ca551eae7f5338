package sdk_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/sdk"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A whole run, sent to the service that HBLEDGER_SERVER and HBLEDGER_TOKEN name.
func Example() {
	client, err := sdk.Open(sdk.Options{})
	check(err)

	run, err := client.Start("docs-"+rand.Text(), events.RunStarted{
		Workspace: "/srv/site",
		Declared:  events.Declarations{{Type: events.ReadFile}, {Type: events.WriteFile, Targets: []string{"docs/**"}}},
	})
	check(err)
	check(run.Effect(events.Effect{Type: events.ReadFile, Target: "src/model.go"}))
	check(run.Effect(events.Effect{Type: events.WriteFile, Target: "docs/model.mdx"}))
	check(run.Finish())

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	check(client.Close(ctx))
	fmt.Println("every event has its receipt")
	// Output: every event has its receipt
}

// Asking a person before a push. Nobody answers here; an approver would with `hbledger decide RUN push approve`.
func ExampleRun_Checkpoint() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := sdk.Open(sdk.Options{})
	check(err)
	run, err := client.Start("release-"+rand.Text(), events.RunStarted{Declared: events.Declare(events.PublishRemote)})
	check(err)

	decision, err := run.Checkpoint(ctx, events.CheckpointRequested{
		Name:        "push",
		Reason:      "Push the tag v7",
		SideEffects: events.Declare(events.PublishRemote),
		ExpiresAt:   events.Time{Time: time.Now().Add(50 * time.Millisecond)},
	})
	if err == nil && decision.Action == events.Approve {
		check(run.Effect(events.Effect{Type: events.PublishRemote, Target: "origin v7"}))
		check(run.Finish())
	} else {
		fmt.Println("not approved:", err)
		check(run.Abort())
	}
	check(client.Close(ctx))
	// Output: not approved: checkpoint "push": the checkpoint has expired
}

// Recording an approval that the runtime got at its own prompt.
func ExampleRun_Decide() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := sdk.Open(sdk.Options{})
	check(err)
	run, err := client.Start("deploy-"+rand.Text(), events.RunStarted{Declared: events.Declare(events.AccessSecret)})
	check(err)

	check(run.Request(events.CheckpointRequested{Name: "call-7", Reason: "Read the deploy key", Call: "call-7"}))
	check(run.Decide(events.CheckpointDecided{Name: "call-7", Action: events.Approve, By: "terminal"}))
	decision, err := run.Wait(ctx, "call-7") // an approver's decision would take precedence
	check(err)
	fmt.Println(decision.Action, "by", decision.By)

	check(run.Effect(events.Effect{Type: events.AccessSecret, Target: "deploy.key", Call: "call-7"}))
	check(run.Finish())
	check(client.Close(ctx))
	// Output: approve by terminal
}

// Slowing down to the ledger's pace when the spool is full.
func ExampleClient_Flush() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := sdk.Open(sdk.Options{SpoolBytes: 64 << 10})
	check(err)
	run, err := client.Start("index-"+rand.Text(), events.RunStarted{Declared: events.Declare(events.ReadFile)})
	check(err)

	recorded := 0
	for recorded < 1000 {
		err := run.Effect(events.Effect{Type: events.ReadFile, Target: fmt.Sprintf("pages/%d.md", recorded)})
		if errors.Is(err, sdk.ErrSpoolFull) {
			check(client.Flush(ctx))
			continue
		}
		check(err)
		recorded++
	}
	check(run.Finish())
	check(client.Close(ctx))
	fmt.Println(recorded, "effects")
	// Output: 1000 effects
}
