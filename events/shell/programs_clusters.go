package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func clusterRules() []rule {
	const kubectl = "kubectl|oc|k|kubecolor"
	kube := func(command string, actions ...action) rule {
		return on(kubectl+" "+command, append([]action{inCluster}, actions...)...)
	}
	helm := func(command string, actions ...action) rule {
		return on("helm "+command, append([]action{inCluster}, actions...)...)
	}
	return []rule{
		options(kubectl, "-n -f -o -l -c -k -p -s -v --namespace --context --kubeconfig --filename --output --selector --container --patch "+
			"--cluster --user --as --server --field-selector --grace-period --timeout --kustomize"),
		on(kubectl+" config view", when("--raw --flatten", secret)),
		on(kubectl + " config|kustomize|completion|help|plugin"),
		on(kubectl+" krew install|upgrade", installs),
		kube("version", unless("--client", network)),
		kube("get secret|secrets|secret/*|secrets/*|secret,*|secrets,*|*,secret|*,secrets", network, showsValues),
		kube("create token", network, secret),
		kube("view-secret", network, secret),
		kube("create rolebinding|clusterrolebinding", changesRemote, grants),
		kube("exec|rsh *", network, inPod(subcommand, runsInPod)),
		kube("attach|debug", network, interactive),
		kube("cp", network, copiesWith(inPod)),
		kube("rollout status|history", network),
		kube("delete", deletesResources),
		kube("apply", when("--prune", destroys("delete resources", nothing)), unless("--prune", changesRemote)),
		kube("create|patch|replace|scale|autoscale|rollout|set|edit|label|annotate|expose|run|drain|cordon|uncordon|taint|certificate", changesRemote),
		kube("*", network),
		on("microk8s|minikube|k3s|k0s kubectl", as("kubectl")).wrapping(),
		on("kubeadm|microk8s|talosctl reset", loses("delete cluster", nothing)),
		on("kind|minikube|k3d delete", loses("delete cluster", valueOf("-n -p --name"))).values("-n -p --name"),
		on("k3d cluster delete", loses("delete cluster", first)),
		on("kops delete", when("-y --yes", destroys("delete cluster", allButFirst))),
		on("kops update|rolling-update", when("-y --yes", changesRemote)),
		on("istioctl|linkerd uninstall", destroys("delete service mesh", nothing)),

		options("helm", "-n -f --namespace --values --kube-context --kubeconfig --set --version --timeout"),
		helm("install|upgrade|push", releases),
		helm("uninstall|un|delete|del", destroys("delete release", all)),
		helm("rollback", changesRemote),
		helm("dependency|dep|plugin update|up|build|install", installs),
		helm("repo add", connects(last)),
		helm("repo update", network),
		helm("get values|all", network, secret),
		helm("list|ls|status|get|history|pull|test", network),
		on("skaffold run|deploy", releases),
		on("skaffold|tilt delete|down", changesRemote),
	}
}

// inCluster notes the cluster that the call names. One on this machine is there to be played with.
func inCluster(c *call) {
	name := c.value("--context --kube-context --cluster").text
	if matches("kind-*|k3d-*|minikube|docker-desktop|rancher-desktop|orbstack|colima|microk8s", name) {
		c.onStandIn = true
		c.connect("localhost")
	} else if isName(word{text: name}) {
		c.otherMachine = name
	}
}

func inPod(name picker, actions ...action) action {
	return func(c *call) {
		if c.onStandIn {
			inContainer(name, actions...)(c)
		} else {
			onServer(name, actions...)(c)
		}
	}
}

func runsInPod(c *call) {
	if c.afterDashes > 0 {
		runsAfterDashes(c)
		return
	}
	for i, arg := range c.args { // the old form, without --
		if arg == subcommand(c)[0] && len(c.operands) > 0 {
			c.operands = c.args[i+1:]
			runs(c)
			return
		}
	}
}

// deletesResources is destroy unless a controller makes such things again, or they hold nothing.
func deletesResources(c *call) {
	const replaceable = "po|pod|pods|job|jobs|rs|replicaset*|event|events|hpa|cm|configmap*|ing|ingress*|cronjob*|cj|role*|networkpolic*"
	kind, name, _ := strings.Cut(c.operand(0).text, "/")
	if matches(replaceable, kind) && !c.has("--all -A --all-namespaces") {
		network(c)
		c.publish(c.labelWith(c.operands...), events.RiskRemoteChange)
		return
	}
	switch {
	case listed("ns namespaces", kind):
		kind = "namespace"
	case listed("pvc pv", kind) || matches("persistentvolume*", kind):
		kind = "volume"
	case kind == "all" || !isName(word{text: kind}):
		kind = "resources"
	}
	names := allButFirst
	if name != "" {
		names = at(name)
	}
	destroys("delete "+kind, names)(c)
}

// showsValues is for a listing of secrets, which has only their names unless an output format asks for more.
func showsValues(c *call) {
	format := c.value("-o --output").text
	if format != "" && !listed("name wide", format) && (!matches("*metadata*", format) || matches("*.data*", format)) || c.has("--template") {
		secret(c)
	}
}
