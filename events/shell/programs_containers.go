package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func containerRules() []rule {
	const docker = "docker|podman|nerdctl|buildah|finch"
	const runOptions = "-e -v -p -w -u -l -m -h -a --env --volume --publish --workdir --user --name --network --net --entrypoint " +
		"--platform --mount --env-file --label --memory --cpus --restart --add-host --hostname --gpus --cap-add --cap-drop --pull --tmpfs " +
		"--device --pid --ipc --shm-size --ulimit --security-opt --volumes-from --link --dns --expose --group-add --userns --index --log-driver"
	const composeOptions = "-f -p --file --project-name --profile --env-file --project-directory --progress --ansi"
	engine := func(command string, actions ...action) rule { return on(docker+" "+command, atEngine(actions...)) }
	return []rule{
		options(docker, "-H --host --context --connection --config --log-level --file --project-name --profile"),
		on(docker+" manifest inspect", connects(registry), network),
		engine("compose", compose).values(composeOptions).wrapping(),
		on(docker + " image|buildx inspect"),
		engine("container prune", loses("delete stopped containers", nothing)),
		engine("container|image|buildx|manifest", asDocker).values("--builder").wrapping(),
		on("docker-compose|podman-compose", atEngine(compose)).values(composeOptions + " -H --host --context").wrapping(),
		engine("pull", connects(registry), network),
		engine("push", pushesImage(all)),
		engine("build|bake", when("--push", pushesImage(valueOf("-t --tag"))), when("--pull", network)).values("-t -f --tag --build-arg"),
		engine("login", connects(first), network, usesSecret).values("-u -p --username"),
		engine("search", network),
		engine("run|create", when("-d --detach", administers), startsContainer).values(runOptions).wrapping(),
		engine("exec *", inContainer(subcommand, in("-w --workdir", runs))).values(runOptions).wrapping(),
		engine("attach", interactive),
		engine("cp", copiesWith(inContainer)),
		engine("save|export", writes(valueOf("-o --output"))).values("-o --output"),
		engine("inspect", valued("-f --format", "*Env*|*json .Config}}*", secret), unless("-f --format", printsSettings)).values("-f --format"),
		engine("kill|stop", kills),
		engine("volume rm|remove", loses("delete volume", all)),
		engine("volume prune", loses("delete unused volumes", nothing)),
		engine("system prune", when("--volumes", loses("delete unused volumes", nothing)), unless("--volumes", loses("delete stopped containers", nothing))),
		engine("system reset", loses("delete containers and volumes", nothing)),
		engine("machine rm|reset", loses("delete machine", first)),
		engine("down", when("-v --volumes", loses("delete volumes", nothing)), administers).values("-t --rmi"),
		engine("rm", when("-v --volumes", loses("delete volumes of", all)), removesAllContainers, administers),
		engine("pod rm", removesAllContainers),
		engine("ps|ls", unless("-f --filter", func(c *call) { c.out = word{text: hole, variable: everyContainer} })).values("-f --filter"),
		engine("up|start|restart|update|rmi|prune|scale|pause", administers),
		engine("stack deploy", releasesNamed(last)).values("-c --compose-file"),
		engine("stack|service|secret|node rm|remove", deletesByNoun),
		engine("service|swarm update|scale|create|rollback|leave", changesRemote),
		on("skopeo|crane|oras|ko|regctl push|copy|cp|publish|apply", releases),
		on("skopeo|crane|regctl delete", destroys("delete image", first)),
		on("skopeo|crane|oras", network),
	}
}

// atEngine applies the actions on the machine whose engine the call is told to use.
func atEngine(actions ...action) action {
	return func(c *call) {
		address := cmp.Or(c.value("-H --host --context --connection").text, c.get("DOCKER_HOST").text, c.get("DOCKER_CONTEXT").text)
		if matches("|default|desktop-*|colima*|orbstack|rancher-desktop|lima*|rootless|podman*|unix:*|npipe:*", address) || isLoopback(Host(address)) || c.kind == server {
			c.do(actions...)
			return
		}
		c.connect(address)
		onServer(at(Host(address)), actions...)(c)
	}
}

// asDocker follows docker compose exec, docker image push and the like as docker exec and docker push.
func asDocker(c *call) { as(strings.TrimSuffix(c.name, "-compose"))(c) }

func compose(c *call) {
	if c.operand(0).text == "run" {
		c.operands[0].text = "exec" // the container is new, but it has the service's volumes and database
	}
	if !listed("config convert", c.operand(0).text) {
		asDocker(c)
	} else if !slices.ContainsFunc(allButFirst(c), func(w word) bool {
		return listed("-q --quiet --services --volumes --images --profiles --no-interpolate --help", w.text)
	}) {
		printsSettings(c) // with the values from .env filled in
	}
}

// everyContainer marks what docker ps prints without a filter, as if it were a variable of that name.
const everyContainer = "every container"

func removesAllContainers(c *call) {
	if c.has("-a --all") || slices.ContainsFunc(c.operands, func(w word) bool { return w.variable == everyContainer }) {
		loses("delete containers", nothing)(c)
	}
}

// settingsOfContainer is the target for output that has a container's environment among much else.
const settingsOfContainer = "a container's environment"

func printsSettings(c *call) { c.out = word{text: hole, secret: settingsOfContainer} }

// registry picks the registry of an image whose name starts with one.
func registry(c *call) []word { return registryOf(c.operand(0)) }

func registryOf(image word) []word {
	if host, _, ok := strings.Cut(image.text, "/"); ok && (strings.ContainsAny(host, ".:"+hole) || host == "localhost") {
		return []word{{text: host}}
	} else if strings.HasPrefix(image.text, hole) {
		return []word{unresolved}
	}
	return nil
}

func pushesImage(images picker) action {
	return func(c *call) {
		for _, host := range registryOf(either(images, somewhere)(c)[0]) {
			c.connect(host.text)
			c.onStandIn = isLoopback(Host(host.text))
		}
		releasesNamed(images)(c)
	}
}

// inContainer applies the actions as in the container that is picked.
func inContainer(name picker, actions ...action) action {
	return func(c *call) {
		c.out = c.visit(place{kind: container, machine: either(name, somewhere)(c)[0].text}, "", func() word {
			c.do(actions...)
			return c.out
		})
	}
}

// startsContainer follows a command in a new container, whose files count only where they are mounted from outside.
func startsContainer(c *call) {
	inside := place{kind: throwaway, machine: c.operand(0).text}
	for _, m := range c.mountOptions() {
		if m.folder != "" && c.holdsSecret(m.folder) {
			c.effect(events.AccessSecret, displayAnywhere(m.folder))
		}
		inside.mounts = append(inside.mounts, m)
	}
	usesFiles(valueOf("--env-file"))(c)
	if c.has("--privileged") && (c.value("--pid").text == "host" || slices.ContainsFunc(inside.mounts, func(m mount) bool { return m.folder == "/" })) {
		unguards("--privileged")(c)
	}
	program := c.values("--entrypoint")
	image, _, _ := strings.Cut(strings.Replace(baseName(inside.machine), "aws-cli", "aws", 1), ":")
	if program == nil && listed("aws terraform kubectl helm git rclone mc curl flyway", image) && !isShell(baseName(c.operand(1).text)) {
		program = []word{{text: image}}
	}
	c.operands = append(program, allButFirst(c)...)
	c.out = c.visit(inside, "", func() word {
		c.do(in("-w --workdir", runs))
		return c.out
	})
	if c.out.secret == environment.secret && !c.has("--env-file -e --env") {
		c.out.secret = "" // only the image's own
	}
}

func (c *call) mountOptions() (mounts []mount) {
	add := func(source, target string) {
		if matches("/*|.*|~*|"+hole+"*", source) {
			mounts = append(mounts, mount{inside: target, folder: c.resolve(source)})
		} else if isName(word{text: source}) {
			mounts = append(mounts, mount{inside: target, volume: source})
		}
	}
	for _, volume := range c.values("-v --volume") {
		if parts := strings.Split(volume.text, ":"); len(parts) > 1 {
			add(parts[0], parts[1])
		}
	}
	for _, m := range c.values("--mount") {
		add(cmp.Or(field(m.text, "source").text, field(m.text, "src").text), cmp.Or(field(m.text, "target").text, field(m.text, "dst").text, field(m.text, "destination").text))
	}
	return mounts
}

// copiesWith is for copying between this machine and a container or pod, which enter gets into.
func copiesWith(enter func(picker, ...action) action) action {
	return func(c *call) {
		if name, file, _ := strings.Cut(c.operand(0).text, ":"); isRemote(c.operand(0).text) {
			c.do(enter(at(name), reads(at(file))), writes(allButFirst))
		} else if name, file, ok := strings.Cut(c.operand(1).text, ":"); ok {
			c.do(reads(first), enter(at(name), writes(at(file))))
		}
	}
}
