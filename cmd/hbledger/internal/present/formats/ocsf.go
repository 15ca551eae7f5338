package formats

import (
	"cmp"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/projections"
)

const (
	ocsfVersion    = "1.8.0"
	findingsUID    = 2    // the category
	detectionUID   = 2004 // the class
	analyticIsRule = 1
)

// detection is an OCSF Detection Finding. Its times are milliseconds since 1970.
type detection struct {
	CategoryUID  int    `json:"category_uid"`
	CategoryName string `json:"category_name"`
	ClassUID     int    `json:"class_uid"`
	ClassName    string `json:"class_name"`
	ActivityID   int    `json:"activity_id"`
	ActivityName string `json:"activity_name"`
	TypeUID      int    `json:"type_uid"`
	TypeName     string `json:"type_name"`
	SeverityID   int    `json:"severity_id"`
	Severity     string `json:"severity"`
	StatusID     int    `json:"status_id"`
	Status       string `json:"status"`
	Time         int64  `json:"time"`
	StartTime    int64  `json:"start_time,omitzero"`
	EndTime      int64  `json:"end_time,omitzero"`
	Count        uint64 `json:"count"`
	Message      string `json:"message"`
	Comment      string `json:"comment,omitempty"`
	Metadata     struct {
		Version string `json:"version"`
		// UID names this state of the finding.
		UID            string  `json:"uid"`
		CorrelationUID string  `json:"correlation_uid"`
		Product        product `json:"product"`
	} `json:"metadata"`
	FindingInfo findingInfo `json:"finding_info"`
	Resources   []resource  `json:"resources"`
	Unmapped    carried     `json:"unmapped"`
}

// carried is the whole finding, where a format leaves room for it. It makes the file a baseline.
type carried struct {
	Finding *Row `json:"hbledger"`
}

type product struct {
	Name    string `json:"name"`
	Vendor  string `json:"vendor_name"`
	Version string `json:"version"`
}

type findingInfo struct {
	UID       string   `json:"uid"`
	Title     string   `json:"title"`
	Desc      string   `json:"desc"`
	Types     []string `json:"types"`
	FirstSeen int64    `json:"first_seen_time,omitzero"`
	LastSeen  int64    `json:"last_seen_time,omitzero"`
	Analytic  analytic `json:"analytic"`
}

type analytic struct {
	UID    string `json:"uid"`
	Name   string `json:"name"`
	TypeID int    `json:"type_id"`
	Type   string `json:"type"`
}

type resource struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// The captions of OCSF's enumerations, by id.
var (
	activities = []string{1: "Create", 2: "Update", 3: "Close"}
	severities = []string{0: "Unknown", 2: "Low", 3: "Medium", 4: "High", 5: "Critical"}
	statuses   = []string{1: "New", 2: "In Progress", 3: "Suppressed", 4: "Resolved", 5: "Archived"}
)

func newDetection(f Row, version string) detection {
	d := detection{
		CategoryUID: findingsUID, CategoryName: "Findings", ClassUID: detectionUID, ClassName: "Detection Finding",
		StartTime: milliseconds(f.FirstTime), EndTime: milliseconds(f.LastTime), Count: f.Count, Message: f.Message,
		Resources: []resource{{f.Run, "Agent run"}}, Unmapped: carried{&f},
	}
	d.Time, d.ActivityID, d.StatusID = d.EndTime, 1, 1
	position := f.LastPosition
	if ack := f.Acknowledgement; ack != nil {
		d.ActivityID, d.Comment = 2, ack.Note
		if f.State == projections.StateAcknowledged {
			d.Time, position = max(d.Time, milliseconds(ack.Time)), max(position, ack.Position)
			d.ActivityID, d.StatusID = acknowledgedAs(ack.Disposition)
		}
	}
	if f.State == projections.StateErased {
		d.ActivityID, d.StatusID = 3, 5
	}
	if d.Time == 0 { // an erased finding has no times left, and OCSF requires one
		d.Time = time.Now().UnixMilli()
	}
	if rank := f.Severity.Rank(); rank > 0 {
		d.SeverityID = rank + 1
	}
	d.ActivityName, d.Severity, d.Status = activities[d.ActivityID], severities[d.SeverityID], statuses[d.StatusID]
	d.TypeUID, d.TypeName = d.ClassUID*100+d.ActivityID, d.ClassName+": "+d.ActivityName
	d.Metadata.Version, d.Metadata.Product = ocsfVersion, product{"hbledger", "hbledger", version}
	d.Metadata.UID, d.Metadata.CorrelationUID = fmt.Sprintf("%s-%d", f.ID, position), f.Run
	d.FindingInfo = findingInfo{
		UID: f.ID, Title: f.rule(), Desc: f.Message, Types: []string{string(f.Type)}, FirstSeen: d.StartTime, LastSeen: d.EndTime,
		Analytic: analytic{f.rule(), cmp.Or(f.Rule, f.rule()), analyticIsRule, "Rule"},
	}
	for _, target := range f.Targets {
		d.Resources = append(d.Resources, resource{target, cmp.Or(string(f.SideEffect), string(f.Type)) + " target"})
	}
	return d
}

func acknowledgedAs(disposition string) (activity, status int) {
	switch disposition {
	case "incident":
		return 2, 2
	case "expected", "falseAlarm":
		return 3, 3
	}
	return 3, 4
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
