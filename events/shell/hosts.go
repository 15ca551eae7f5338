package shell

import (
	"cmp"
	"strings"
)

// A service is where programs go when their command names no host.
type service struct {
	programs string
	host     string
	registry string // the key in Context.Registries that overrides the host
	settings string // the options and variables that override both
}

// A cloud has a host for each service and region. One stands for them all.
var knownServices = [...]service{
	{"npm|pnpm|bun|npx|bunx|pnpx|corepack|expo|astro|ng|nx|shadcn|sv|nuxi|lerna|rush|changeset", "registry.npmjs.org", "npm", npmSettings},
	{"yarn", "registry.yarnpkg.com", "npm", npmSettings + " YARN_NPM_REGISTRY_SERVER"},
	{"pip|pipx|uv|uvx|poetry|pdm|pipenv|rye|hatch|flit|maturin|easy_install|ensurepip", "pypi.org", "pypi",
		"-i --index-url --default-index --index --publish-url PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX"},
	{"twine", "upload.pypi.org", "", "--repository-url TWINE_REPOSITORY_URL"},
	{"cargo", "crates.io", "crates", "--index --git"},
	{"go", "proxy.golang.org", "go", "GOPROXY"},
	{"gem|bundle|bundler", "rubygems.org", "rubygems", "--source --host"},
	{"conda|mamba|micromamba|pixi", "conda.anaconda.org", "", ""},
	{"composer", "repo.packagist.org", "", ""},
	{"dotnet|nuget", "api.nuget.org", "", "--source"},
	{"mvn|mvnw", "repo.maven.apache.org", "", ""},
	{"mix", "repo.hex.pm", "", ""},
	{"dart|flutter", "pub.dev", "", "PUB_HOSTED_URL"},
	{"pod", "cdn.cocoapods.org", "", ""},
	{"deno|jsr", "jsr.io", "", ""},
	{"rustup", "static.rust-lang.org", "", ""},
	{"brew", "ghcr.io", "", ""},
	{"playwright", "cdn.playwright.dev", "", ""},
	{"docker|podman|nerdctl|buildah", "docker.io", "", ""},
	{"hf|huggingface-cli", "huggingface.co", "", "HF_ENDPOINT"},
	{"ollama", "registry.ollama.ai", "", ""},
	{"aws|sam|cdk|eksctl|eb|s5cmd", "amazonaws.com", "", "--endpoint-url AWS_ENDPOINT_URL"},
	{"gcloud|gsutil|bq|firebase", "googleapis.com", "", ""},
	{"az|azd", "management.azure.com", "", ""},
	{"doctl", "api.digitalocean.com", "", ""},
	{"hcloud", "api.hetzner.cloud", "", ""},
	{"vercel|vc", "api.vercel.com", "", ""},
	{"netlify|ntl", "api.netlify.com", "", ""},
	{"fly|flyctl", "api.fly.io", "", ""},
	{"heroku", "api.heroku.com", "", ""},
	{"wrangler|flarectl", "api.cloudflare.com", "", ""},
	{"supabase", "api.supabase.com", "", ""},
	{"stripe", "api.stripe.com", "", ""},
	{"doppler", "api.doppler.com", "", ""},
	{"vault|bao", "", "", "-address VAULT_ADDR"},
	{"kubectl|oc|k", "", "", "-s --server"},
}

const npmSettings = "--registry npm_config_registry NPM_CONFIG_REGISTRY"

// serviceHost returns the host that the call's program uses, if that is known, and whether the command itself chose it.
func (c *call) serviceHost() (host string, chosen bool) {
	for i := range knownServices {
		service := &knownServices[i]
		if !matches(service.programs, c.name) {
			continue
		}
		for setting := range strings.FieldsSeq(service.settings) {
			if address := cmp.Or(c.value(setting).text, c.get(setting).text); strings.Contains(address, "://") || strings.Contains(address, hole) {
				return firstHost(address), true
			}
		}
		if address := c.context.Registries[service.registry]; address != "" && c.kind == thisMachine {
			return firstHost(address), false
		}
		return service.host, false
	}
	return "", false
}

// firstHost reads a list of addresses, as GOPROXY may be.
func firstHost(addresses string) string {
	if end := strings.IndexAny(addresses, ",|"); end >= 0 && end > strings.LastIndexByte(addresses, '@') {
		addresses = addresses[:end]
	}
	return Host(addresses)
}

// network is an access to the program's own service. An access to a host that the command names stands for it.
func network(c *call) {
	if c.connected {
		return
	}
	host, _ := c.serviceHost()
	c.onStandIn = c.onStandIn || isLoopback(host)
	c.connect(host)
}

func isLoopback(host string) bool {
	return matches("localhost|*.localhost|::1|0.0.0.0|host.docker.internal", host) || strings.HasPrefix(host, "127.") && isNumber(strings.ReplaceAll(host, ".", ""))
}
