package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func containerRules() []rule {
	const docker = "docker|podman|nerdctl|buildah"
	const runOptions = "-e -v -p -w -u -l -m -h --env --volume --publish --workdir --user --name --network --net --entrypoint " +
		"--platform --mount --env-file --label --memory --cpus --restart --add-host --hostname --gpus --cap-add --pull --tmpfs --device"
	const kubectl = "kubectl|oc"
	return []rule{
		options(docker, "-H --host --context --config --file --project-name --profile"),
		on(docker+" manifest inspect", connects(registry), network),
		on(docker+" compose|container|image|buildx|manifest", asDocker).values("-f -p --env-file --project-directory").wrapping(),
		on("docker-compose|podman-compose", asDocker).values("-f -p --file --project-name --profile --env-file").wrapping(),
		on(docker+" pull", connects(registry), network),
		on(docker+" push", connects(registry), network, func(c *call) { c.effect(events.PublishRemote, c.labelWith(c.operands...)) }),
		on(docker+" build|bake", when("--push", publishes), when("--pull", network)).values("-t -f --tag --build-arg"),
		on(docker+" login", connects(first), network, secret).values("-u -p --username"),
		on(docker+" search", network),
		on(docker+" run|exec", mountsSecrets, func(c *call) { c.operands = allButFirst(c) }, remotely(runs)).values(runOptions).wrapping(),
		on(docker+" cp", copiesFromContainer),
		on(docker+" save|export", writes(valueOf("-o --output"))).values("-o --output"),
		on(docker+" kill|stop", kills),
		on("skopeo|crane|oras|ko push|copy|cp|publish", publishes),
		on("skopeo|crane|oras", network),

		options(kubectl, "-n -f -o -l -c -k -p --namespace --context --kubeconfig --filename --output --selector --container --patch"),
		on(kubectl+" config view", when("--raw --flatten", secret)),
		on(kubectl + " config|kustomize|completion|help|plugin"),
		on(kubectl+" krew install|upgrade", installs),
		on(kubectl+" version", unless("--client", network)),
		on(kubectl+" get secret|secrets|secret/*|secrets/*", network, showsValues),
		on(kubectl+" create token", network, secret),
		on(kubectl+" create rolebinding|clusterrolebinding", publishes, grants),
		on(kubectl+" exec", network, remotely(runsAfterDashes)),
		on(kubectl+" cp", network, copiesFromContainer),
		on(kubectl+" rollout status|history", network),
		on(kubectl+" apply|create|delete|patch|replace|scale|rollout|set|edit|label|annotate|expose|run|drain|cordon|uncordon|taint", publishes),
		on(kubectl+" *", network),
		options("helm", "-n -f --namespace --values --kube-context --set --version"),
		on("helm install|upgrade|uninstall|delete|rollback|push", publishes),
		on("helm dependency|dep|plugin update|up|build|install", installs),
		on("helm repo add|update", network),
		on("helm list|ls|status|get|history|pull|test", network),
		on("skaffold run|deploy", publishes),
	}
}

// asDocker follows docker compose exec, docker image push and the like as docker exec and docker push.
func asDocker(c *call) {
	c.out = c.run(append([]word{{text: strings.TrimSuffix(c.name, "-compose")}}, c.operands...), c.stdin)
}

// registry picks an image whose name starts with its registry.
func registry(c *call) []word {
	if host, _, ok := strings.Cut(c.operand(0).text, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return []word{{text: host}}
	}
	return nil
}

func mountsSecrets(c *call) {
	for _, volume := range c.values("-v --volume") {
		from, _, _ := strings.Cut(volume.text, ":")
		if name, ok := c.locate(word{text: from}); ok && c.holdsSecret(name) {
			c.effect(events.AccessSecret, c.secretTarget(name))
		}
	}
}

func copiesFromContainer(c *call) {
	if isRemote(c.operand(0).text) {
		c.do(writes(allButFirst))
	} else {
		c.do(reads(first))
	}
}

// showsValues is for a listing of secrets, which has only their names unless an output format asks for more.
func showsValues(c *call) {
	if format := c.value("-o --output").text; format != "" && !listed("name wide", format) || c.has("--template") {
		secret(c)
	}
}
