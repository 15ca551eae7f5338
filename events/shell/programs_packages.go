package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func packageRules() []rule {
	const node = "npm|pnpm|yarn|bun"
	const nodeOptions = "-C -F --prefix --dir --cwd --filter --workspace --registry --tag --access --cache --loglevel --omit"
	const pip = "-r -c -e -t -i -f -p --requirement --constraint --editable --target --index-url --extra-index-url --find-links " +
		"--prefix --python --group --extra --with --from --project --directory --index"
	const system = "apt|apt-get|aptitude|dnf|yum|microdnf|zypper|apk|brew|port|snap|flatpak|choco|winget|scoop|pkg"
	const elsewhere = "-C --prefix --dir --cwd --directory"
	uninstalls := deletes(somewhere)
	return []rule{
		options("pnpm|yarn|bun", nodeOptions),
		options("npm", nodeOptions+" -w"),
		on(node+" install|i|ci|add|update|up|upgrade|clean-install|install-test", installs),
		on("yarn global add", installs),
		on("yarn workspace * add", installs),
		on("yarn workspaces focus", installs),
		on("expo|astro|ng|nx|shadcn|sv|nuxi|lerna|rush|jspm|typings install|add|bootstrap", installs),
		on("npm|pnpm audit fix", installs),
		on(node+" uninstall|remove|rm|un", in(elsewhere, unless("-g --global", writes(at("package.json"))), when("-g --global", uninstalls))),
		on(node+" publish|unpublish|deprecate", publishes),
		on("yarn npm publish", publishes),
		on("npm dist-tag|owner|access add|rm|set|grant|revoke", publishes),
		on("npm token create|list", network, secret),
		on("npm|pnpm|yarn config get", given("*_auth*|*Token*|*password*", secret)),
		on("npm|pnpm config set", writes(at("~/.npmrc"))),
		on(node+" view|info|show|search|outdated|audit|whoami|ping|login|adduser|dist-tag", network),
		on("npm|pnpm version", given("*", writes(at("package.json")))),
		on(node+" create", installs).wrapping(),
		on("npm init", given("*", installs), writes(at("package.json"))),
		on("pnpm|yarn dlx", fetchesAndRuns).values("-p --package").wrapping(),
		on("npm|bun exec|x", npx).values("-p --package").wrapping(),
		on("pnpm|yarn exec", in(elsewhere, runs)).wrapping(),
		on("npx|bunx|pnpx", npx, runsScript(valueOf("-c --call"))).values("-p -c --package --call").wrapping(),
		on("pnpm|yarn|bun", nodeScript).values("-e --eval").wrapping(),
		on("deno install|add", installs),
		on("deno|jsr publish", publishes),
		on("corepack install|prepare|use", installs),
		on("corepack", runs).wrapping(),

		options("pip|pipx|uv|uvx|poetry|pdm|pipenv|rye|hatch|pixi", pip),
		on("pip|pipx|pipenv|poetry|pdm|rye|uv|pixi install|add|sync|update|upgrade|inject|reinstall", installs),
		on("uv pip|tool|python install|sync|upgrade", installs),
		on("pip|pipx|pipenv uninstall", uninstalls),
		on("uv pip|tool uninstall", uninstalls),
		on("uv|poetry|pdm remove|init", writes(at("pyproject.toml"))),
		on("pip download|wheel", network, writes(either(valueOf("-d -w --dest"), here))).values("-d -w --dest"),
		on("pip index|search", network),
		on("uv|poetry|pdm|pipenv lock", network, writes(here)),
		on("uv venv", writes(either(first, at(".venv")))),
		on("venv|virtualenv", writes(all)).values("-p --python"),
		on("uv|poetry|pdm|rye|hatch|flit|maturin publish", publishes),
		on("twine upload", publishes),
		on("uv|poetry|pdm|pipenv|rye|hatch|pixi run", in("--directory", runs)).wrapping(),
		on("uvx", fetchesAndRuns).wrapping(),
		on("uv tool run", fetchesAndRuns).wrapping(),
		on("pipx run", fetchesAndRuns).values("--spec").wrapping(),
		on("ensurepip|easy_install", installs),
		options("conda|mamba|micromamba", "-n -c -p -f --name --channel --prefix --file"),
		on("conda|mamba|micromamba install|create|update", installs),
		on("conda|mamba|micromamba env create|update", installs),
		on("conda|mamba|micromamba run", runs).wrapping(),

		options("go", "-C -o -tags -ldflags -gcflags -run -coverprofile -cpuprofile -memprofile").singleDash(),
		on("go get", installs),
		on("go install", goInstall),
		on("go run", goRun).wrapping(),
		on("go mod download", network),
		on("go mod tidy", network, unless("-diff", in("-C", writes(at("go.mod"))))),
		on("go mod init|edit", unless("-json -print", in("-C", writes(at("go.mod"))))),
		on("go mod vendor", network, in("-C", writes(at("vendor")))),
		on("go work init|use|sync", writes(at("go.work"))),
		on("go fmt|fix", in("-C", writes(here))),
		on("go build|test|tool", in("-C", writes(valueOf("-o -coverprofile -cpuprofile -memprofile")))),
		on("go env", when("-w -u", writes(somewhere))),
		on("go list", when("-u -versions", network)),
		on("go clean", when("-cache -modcache", deletes(somewhere))),

		options("cargo", "-p -F --package --features --manifest-path --version --git --path --registry --root"),
		on("cargo +*", func(c *call) { c.run(append([]word{{text: "cargo"}}, c.args[1:]...), c.stdin) }),
		on("cargo add|install|binstall|update", unless("--list", installs)),
		on("cargo publish|yank", publishes),
		on("cargo fetch|search|info", network),
		on("cargo fmt|fix", func(c *call) { c.dryRun = c.anyOperand("--check") }, unless("--check", writes(here))),
		on("cargo clippy", when("--fix", writes(here))),
		on("cargo new|init", writes(either(first, here))),
		on("cargo remove|rm", writes(at("Cargo.toml"))),
		on("cargo clean", deletes(at("target"))),
		on("rustup install|update", installs),
		on("rustup toolchain|component|target install|add", installs),

		on("gem|bundle|bundler|pod|composer|luarocks|cabal|stack|opam|vcpkg|conan|nimble|bower|tlmgr|pecl|pear|krew|mas|nuget|shards|spack|guix|carthage|devbox|aqua|ghcup|juliaup|elm|gleam|pio install|add|update|require", installs).
			values("-v --version --source"),
		on("composer create-project", installs),
		on("composer global require", installs),
		on("gem push|yank", publishes),
		on("gem uninstall", uninstalls),
		on("pod trunk push", publishes),
		on("bundle|bundler exec", runs).wrapping(),
		on("bundle", installsByDefault),
		on("cpan|cpanm|emerge|sdkmanager|xbps-install|pkg_add", unless("-p -s --pretend --search --list --list_installed --licenses --info", given("*", installs))),
		on("xcode-select", when("--install", installs)),
		on("mix deps.get|deps.update|archive.install", installs),
		on("mix hex.publish", publishes),
		on("dart|flutter pub get|add|upgrade", installs),
		on("dart|flutter pub publish", publishes),
		on("swift package resolve|update", installs),
		on("dotnet restore", installs),
		on("dotnet add", given("package", installs)),
		on("dotnet tool|workload install|update|restore", installs),
		on("dotnet nuget push", publishes),
		on("mvn|mvnw", given("deploy|release:perform", publishes), given("dependency:get|dependency:resolve|dependency:go-offline", installs)),
		on("gradle|gradlew", given("publish|*:publish|publishPlugins|publishTo*Central*|publishToSonatype", publishes)),

		options(system, "-o -t --repository --virtual"),
		on(system+" install|reinstall|add|in|upgrade|dist-upgrade|full-upgrade|build-dep|groupinstall|bundle", installs),
		on("dnf|yum|zypper update", installs),
		on(system+" remove|uninstall|purge|autoremove|del|erase", uninstalls),
		on(system+" update|refresh|tap|fetch|download", network),
		on("pacman|yay|paru", when("-S -U", unless("-s -i", installs)), when("-R", uninstalls)),
		on("dpkg|rpm", unless("-q", when("-i -U --install", installsFiles)), when("-r -P -e --remove --purge", uninstalls)),
		on("add-apt-repository", network, writes(at("/etc/apt/sources.list.d"))),
		on("nix-env", when("-i --install", installs)),
		on("nix profile install|add", installs),
		on("nix develop|shell", runsAfter("-c --command")),
		on("mise|asdf|nvm|fnm|pyenv|rbenv|volta|sdk|tfenv|proto install|i", installs),
		on("mise use|upgrade", installs),
		on("mise|rtx exec|x", runsAfterDashes),
		on("asdf|pyenv|rbenv exec", runs).wrapping(),
		on("playwright|cypress install|install-deps", installs),
		on("code|cursor", when("--install-extension", installs)),
		on("ollama pull", network),
	}
}

func installsByDefault(c *call) {
	if len(c.operands) == 0 && !c.has("-v") {
		installs(c)
	}
}

// nodeScript is for a word that is no subcommand: these managers then run the script or local program of that name.
func nodeScript(c *call) {
	switch {
	case c.name == "bun" && c.has("-e --eval"):
		interprets("-e --eval")(c)
	case c.name == "yarn" && len(c.operands) == 0:
		installsByDefault(c)
	case matches(localTools, c.operand(0).text):
		runs(c)
	}
}

// localTools are the programs that are more often meant than a script of the same name.
const localTools = "prettier|eslint|biome|playwright|wrangler|vercel|netlify|firebase|prisma|changeset|husky|rimraf|tsx|cdk"

// npx runs a local program, unless the call shows that it expects to fetch one.
func npx(c *call) {
	name := c.operand(0).text
	if !c.has("--no --no-install") && (c.has("-y --yes -p --package") || strings.LastIndexByte(name, '@') > 0 || matches("create-*", name)) {
		fetchesAndRuns(c)
	} else {
		runs(c)
	}
}

func fetchesAndRuns(c *call) {
	if len(c.operands) == 0 {
		return
	}
	c.effect(events.InstallDependency, c.labelWith(c.operands[0]))
	network(c)
	if i := strings.LastIndexByte(c.operands[0].text, '@'); i > 0 {
		c.operands[0].text = c.operands[0].text[:i]
	}
	runs(c)
}

// goInstall of the project's own packages only builds them.
func goInstall(c *call) {
	if c.anyOperand("*@*|*.*/*") && !matches(".*", c.operand(0).text) {
		installs(c)
	}
}

func goRun(c *call) {
	if target := c.operand(0); strings.Contains(target.text, "@") {
		c.effect(events.InstallDependency, c.labelWith(target))
		network(c)
	} else if c.contents(target).downloaded && strings.HasSuffix(target.text, ".go") {
		c.runDownload()
	}
}

func installsFiles(c *call) { c.effect(events.InstallDependency, c.labelWith(c.operands...)) }

// runsAfter follows all that comes after one of the options as a command.
func runsAfter(names string) action {
	return func(c *call) {
		for i, arg := range c.args {
			if listed(names, arg.text) {
				c.operands = c.args[i+1:]
				runs(c)
				return
			}
		}
	}
}
