package api

import (
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/occurrence"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/projections"
)

func getFindings(c *call, reader query.Reader) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	describe, err := c.describer(reader)
	if err != nil {
		return err
	}
	return answerCounted(c, filter, reader.Findings, func(list *listWriter, f apiv1.Finding) error {
		if err := describe(&f); err != nil {
			return err
		}
		return list.item(f)
	})
}

func getFinding(c *call, reader query.Reader) error {
	describe, err := c.describer(reader)
	if err != nil {
		return err
	}
	finding, err := reader.Finding(c.r.PathValue("id"))
	if err == nil {
		err = describe(&finding)
	}
	return c.reply(finding, err)
}

// describer returns a function that adds to a finding what raised and what reopened it, if the query asks for that.
func (c *call) describer(reader query.Reader) (describe func(*apiv1.Finding) error, err error) {
	var asked bool
	parameter(c, &err, "describe", &asked, strconv.ParseBool)
	finder := occurrence.Finder{Ledger: c.service.Ledger}
	return func(f *apiv1.Finding) error {
		if !asked {
			return nil
		}
		run, err := reader.Context(f.Run)
		if err != nil {
			return err
		}
		if f.Description = finder.Describe(run, &f.Finding, f.Described()); f.ReopenedBy != nil {
			uncovered, position := f.Finding, f.ReopenedBy.Position
			uncovered.Targets = f.Uncovered()
			*f.ReopenedBy = finder.Describe(run, &uncovered, position).Occurrence
			f.ReopenedBy.Position = position
		}
		return nil
	}, err
}

// acknowledgement is the request to acknowledge one finding.
type acknowledgement struct {
	Disposition string  `json:"disposition,omitempty"`
	Note        string  `json:"note,omitempty"`
	UpTo        *uint64 `json:"upTo,omitzero"`
	// Finding is as in the event, and is ignored.
	Finding string `json:"finding,omitempty"`
}

func postAcknowledgement(c *call) error {
	var request acknowledgement
	if err := c.decode(&request); err != nil {
		return err
	}
	results, err := c.service.Decisions.Acknowledge(c.ctx, c.sender, apiv1.Acknowledgements{
		Findings: []apiv1.Seen{{Finding: c.r.PathValue("id"), UpTo: request.UpTo}}, Disposition: request.Disposition, Note: request.Note,
	})
	if err != nil {
		return err
	} else if refused := results[0].Refused; refused != "" {
		return apiv1.Conflict("the finding is not acknowledged: %s", refused)
	}
	return c.answer(results[0].Finding)
}

func postAcknowledgements(c *call) error {
	var request apiv1.Acknowledgements
	if err := c.decode(&request); err != nil {
		return err
	}
	results, err := c.service.Decisions.Acknowledge(c.ctx, c.sender, request)
	return c.reply(apiv1.List[apiv1.Acknowledged]{Items: results}, err)
}

// getFlagged sends the rows of a run's report.
func getFlagged(c *call, reader query.Reader) (err error) {
	least, until := projections.Low, query.Until{}
	parameter(c, &err, "severity", &least, projections.ParseSeverity)
	if parameter(c, &err, "until", &until, parseUntil); err != nil {
		return err
	}
	rows, err := reader.Flagged(c.ctx, c.r.PathValue("run"), least, until)
	return c.reply(apiv1.List[apiv1.FlaggedCall]{Items: rows}, err)
}
