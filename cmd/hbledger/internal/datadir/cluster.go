package datadir

import (
	"cmp"
	"encoding/json"
)

// clusterFile is present in a replica's directory. A command that ran the embedded broker there would fork the history.
const clusterFile = "cluster.json"

// Cluster says which external NATS cluster a ledger is a replica on.
type Cluster struct {
	// URL lists its servers, with commas between.
	URL string `json:"url"`
	// CA is the file of the authorities to trust, if they are not the system's.
	CA string `json:"ca,omitempty"`
	// Replica is this replica's name. If it is empty, one is made from the host and the directory.
	Replica string `json:"replica,omitempty"`
	// Servers is how many of them keep a stream that is made anew. With 0 it is three, or one for a lone server.
	Servers int `json:"servers,omitzero"`
	// Insecure accepts a server that admits anyone.
	Insecure bool `json:"insecure,omitzero"`
}

// Cluster returns nil unless the directory is a replica's.
func (d Dir) Cluster() (cluster *Cluster, err error) {
	if err := cmp.Or(d.checkPresent(clusterFile), LoadJSON(d.Path(clusterFile), &cluster)); err != nil {
		return nil, err
	}
	return cluster, nil
}

// SetCluster makes the directory a replica's.
func (d Dir) SetCluster(cluster *Cluster) error {
	content, err := json.Marshal(struct {
		Version uint64 `json:"version"`
		*Cluster
	}{FileVersion, cluster})
	if err != nil {
		return err
	}
	return WriteJSON(d.Path(clusterFile), content)
}

// LeaveCluster makes the directory a lone ledger's again. Like a restored one, it cannot know that it is the newest.
func (d Dir) LeaveCluster() error {
	if err := d.MarkRestored(); err != nil {
		return err
	}
	return d.remove(clusterFile)
}
