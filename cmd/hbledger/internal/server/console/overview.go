package console

import (
	"net/http"
	"net/url"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// overviewRows is how many rows of a longer list the overview shows.
const overviewRows = 6

type overviewPage struct {
	apiv1.Overview
	Waiting apiv1.CountedList[apiv1.Checkpoint]
	// New has the hosts, packages, secrets and tools that were first seen in the last week.
	New apiv1.List[apiv1.Effect]
}

func getOverview(v *visit) error {
	var page overviewPage
	if err := v.get(&page.Overview, url.Values{"until": {v.query.Get("until")}}, "overview"); err != nil {
		return err
	}
	if err := v.get(&page.Waiting, url.Values{"limit": {decimal(overviewRows)}, "count": {"true"}}, "checkpoints"); err != nil {
		return err
	}
	if err := v.get(&page.New, url.Values{"limit": {decimal(overviewRows)}, "firstSeen": {"true"}, "since": {"7d"}}, "effects"); err != nil {
		return err
	}
	return v.show(http.StatusOK, "overview", "Overview", page)
}

// Empty says that the viewer has no run to see, on any day.
func (p overviewPage) Empty() bool { return p.Runs == 0 && !p.Earlier && !p.Later }

// ShowsSilent says that the viewer is told of silent senders, also that there are none.
func (p overviewPage) ShowsSilent() bool { return p.Silent != nil }

func (p overviewPage) FirstDay() string { return p.Days[0].Day }
func (p overviewPage) LastDay() string  { return p.Days[len(p.Days)-1].Day }

// LastDayAfter returns the last day of the period that is so many periods later.
func (p overviewPage) LastDayAfter(periods int) string {
	last, _ := time.Parse(time.DateOnly, p.LastDay()) // the API wrote it
	return last.AddDate(0, 0, periods*len(p.Days)).Format(time.DateOnly)
}

// column is one day of a chart.
type column struct {
	Day, Link string
	// Tick is the day as the axis shows it, once a week.
	Tick  string
	Total uint64
	// Top is where the column ends, in percent from the chart's top.
	Top      float64
	Segments []segment
}

// segment is a part of a column. Class colours it, and Y and Height are in percent.
type segment struct {
	Class     string
	Count     uint64
	Y, Height float64
}

// RunsChart has a column for each day's runs.
func (p overviewPage) RunsChart() []column {
	return chart(p.Days, "runs", func(d apiv1.Day) []segment { return []segment{{Class: "milestone", Count: d.Runs}} })
}

// FindingsChart has a column for each day's open findings, with the worst at its foot.
func (p overviewPage) FindingsChart() []column {
	return chart(p.Days, "findings", func(d apiv1.Day) []segment { return bySeverity(d.Open) })
}

func bySeverity(open apiv1.OpenFindings) []segment {
	return []segment{{Class: "critical", Count: open.Critical}, {Class: "high", Count: open.High}, {Class: "medium", Count: open.Medium}, {Class: "low", Count: open.Low}}
}

// chart lays out columns that link to their days' rows on a page.
func chart(days []apiv1.Day, page string, segments func(apiv1.Day) []segment) []column {
	const (
		least = 2.5 // so that one critical finding among thousands shows
		room  = 86  // the rest is for the number on top
	)
	columns, highest := make([]column, len(days)), uint64(1)
	for i, day := range days {
		c := &columns[i]
		c.Day, c.Link = day.Day, link(page, "since", day.Day, "until", day.Day)
		if date, err := time.Parse(time.DateOnly, day.Day); err == nil && i%7 == 0 {
			c.Tick = date.Format("Jan 2")
		}
		for _, s := range segments(day) {
			if s.Count > 0 {
				c.Total, c.Segments = c.Total+s.Count, append(c.Segments, s)
			}
		}
		highest = max(highest, c.Total)
	}
	for i := range columns {
		c := &columns[i]
		c.Top = 100
		for j := range c.Segments {
			s := &c.Segments[j]
			s.Height = max(least, (room-3*least)*float64(s.Count)/float64(highest))
			c.Top -= s.Height
			s.Y = c.Top
		}
	}
	return columns
}
