// Package intoto holds hbledger's statements against in-toto's own schemas and validation.
package intoto

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	slsa "github.com/in-toto/attestation/go/predicates/provenance/v1"
	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStatementsAreValid(t *testing.T) {
	binary, data := os.Getenv("HBLEDGER"), t.TempDir()
	if binary == "" {
		t.Fatal("set HBLEDGER to the built binary, or run .ci/run 20-attestations")
	}
	hbledger := func(args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), binary, append(args, "--data", data)...)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		must(t, err)
		return out
	}
	// protojson refuses a field that the schema does not have.
	attest := func(run, kind string) (*intoto.Statement, []byte) {
		var bundle struct{ DSSEEnvelope struct{ Payload []byte } }
		must(t, json.Unmarshal(hbledger("attest", run, "--type", kind, "--out", "-"), &bundle))
		statement := new(intoto.Statement)
		must(t, protojson.Unmarshal(bundle.DSSEEnvelope.Payload, statement))
		must(t, statement.Validate())
		return statement, bundle.DSSEEnvelope.Payload
	}
	must(t, os.WriteFile(data+".yaml", hbledger("rules", "standard"), 0o600))
	hbledger("apply", "-f", data+".yaml")
	hbledger("ingest", "testdata/runs.jsonl")

	statement, provenanceBytes := attest("release", "provenance")
	predicate, err := protojson.Marshal(statement.GetPredicate())
	must(t, err)
	var provenance slsa.Provenance
	must(t, protojson.Unmarshal(predicate, &provenance))
	must(t, provenance.Validate())
	var dependencies []string
	for _, dependency := range provenance.GetBuildDefinition().GetResolvedDependencies() {
		dependencies = append(dependencies, dependency.GetName())
	}
	if len(statement.GetSubject()) != 1 || !slices.Equal(dependencies, []string{"rules", "Flow/report", "Skill/write"}) {
		t.Errorf("got %s", provenanceBytes)
	}

	audit, auditBytes := attest("release", "audit")
	named := audit.GetPredicate().GetFields()["digests"].GetStructValue().GetFields()["provenance"].GetStringValue()
	if named != fmt.Sprintf("%x", sha256.Sum256(provenanceBytes)) {
		t.Errorf("the audit statement does not name the provenance: %s", auditBytes)
	}
	attest("bare", "audit")
}
