package shell

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// grave lists the commands that a person should see first. Each is a program and then its
// subcommands, with "|" between alternatives and "*" for any one. An option may stand anywhere.
var grave = []struct {
	does     string
	commands []string
}{
	{"deletes files", []string{
		"rm|rmdir|unlink|shred|trash|rimraf|wipefs|mkfs", "find -delete", "git clean|rm",
		"rsync --delete|--del|--delete-before|--delete-during|--delete-after|--delete-excluded|--remove-source-files",
	}},
	{"discards work", []string{
		"git reset --hard", "git restore|filter-branch|filter-repo|prune", "git checkout --|-f|--force", "git checkout .", "git switch -f|--force|--discard-changes",
		"git stash drop|clear", "git branch|tag|update-ref -d|-D|--delete", "git reflog expire|delete", "git worktree remove",
	}},
	{"deletes resources", []string{
		"dropdb", "docker|podman rm|rmi", "docker|podman * rm|prune", "docker|podman compose down -v|--volumes", "kubectl|oc delete|drain", "helm uninstall|delete",
		"terraform|tofu|terragrunt|pulumi|cdk destroy", "terraform|tofu state rm", "aws s3 rm|rb", "gsutil rm|rb", "gh|glab * delete",
		"gcloud|az * delete", "gcloud|az * * delete", "gcloud|az * * * delete", "aws * delete-*|terminate-*",
	}},
	{"pushes", []string{
		"git|hg|docker|podman|buildah|helm|oras|crane push", "git send-pack|send-email", "git subtree|lfs push", "jj git push", "svn commit|ci",
		"docker|podman image|manifest|compose push", "docker build|buildx --push", "gh|glab pr|mr create|merge",
	}},
	{"publishes", []string{
		"npm|pnpm|yarn|bun|lerna|changeset|deno|jsr|vsce|cargo|poetry|uv|flit|hatch|pdm|maturin publish|unpublish|deprecate|yank", "yarn npm publish",
		"twine|maturin|cabal upload", "gem|nuget push|yank", "dotnet nuget push", "dart|flutter pub publish", "mix hex.publish", "pod trunk push",
		"gh|glab release create|upload|edit", "goreleaser release", "semantic-release|release-it|gh-pages",
	}},
	{"deploys", []string{
		"kubectl|oc apply|create|replace|patch|edit|scale|set", "kubectl|oc rollout restart|undo", "helm install|upgrade|rollback",
		"terraform|tofu|terragrunt apply", "terragrunt run-all apply|destroy", "pulumi|railway up", "ansible-playbook", "argocd app sync", "vercel --prod",
		"cdk|sam|serverless|sls|vercel|netlify|firebase|fly|flyctl|wrangler|kamal|eb|skaffold deploy", "wrangler|gcloud|az|aws|docker|cap * deploy",
		"gcloud * * deploy", "aws s3 sync", "aws * create-*|update-*|put-*", "gh workflow run",
	}},
	{"overrules Rein", []string{"rein approve|resolve|resume|apply|token|keys"}},
}

var (
	// These run the project's own tasks: any that they are given, or the first.
	builders = options("make gmake just task rake mage invoke nx turbo gradle gradlew mvn mvnw")
	runners  = options("npm pnpm yarn bun deno composer")
	// These run the script that they are given.
	interpreters = regexp.MustCompile(`^((ba|da|z)?sh|source|\.|python[0-9.]*|node|tsx|ts-node|ruby|perl|php)$`)

	camel    = regexp.MustCompile(`([a-z])([A-Z])`)
	ships    = regexp.MustCompile(`(^|[^a-z])(re|un)?(deploy|publish|push)($|[^a-z])|^release($|[^a-z])`)
	rehearse = regexp.MustCompile(`^(test|lint|check|build|pre)[^a-z]|[^a-z](test|spec|check|notes)$`)
)

// Grave returns why a person should be asked before a line runs, as a phrase such as
// "deletes files (rm -rf build)", or "" if there is no such reason.
func Grave(segments []Segment) string {
	for _, s := range flatten(segments) {
		if does := s.grave(); does != "" {
			if shown := []rune(s.Text); len(shown) > 200 {
				s.Text = string(shown[:200]) + "…"
			}
			return fmt.Sprintf("%s (%s)", does, s.Text)
		}
	}
	return ""
}

const computes = "runs a command that is computed"

func (s Segment) grave() string {
	switch {
	case s.opaque:
		return computes
	case slices.ContainsFunc(s.written, func(p place) bool { return !p.known() }):
		return "writes to a file whose name is computed"
	case s.words[0].computed || assignment.MatchString(s.words[0].value):
		return "" // not a command, or one that comes again without its variables
	case program(s.words[0]) == "git" && slices.ContainsFunc(s.words, func(w word) bool { return strings.HasPrefix(w.value, "alias.") }):
		return computes
	}
	return does(plainly(s.words))
}

func does(words []word) string {
	// A runner's command may have a version, as in `npx vercel@latest`.
	name, _, _ := strings.Cut(program(words[0]), "@")
	args := words[1:]
	if interpreters.MatchString(name) && len(args) > 1 && args[0].value == "-m" {
		words = args[1:]
		name, args = program(words[0]), words[1:]
	}
	for _, kind := range grave {
		for _, command := range kind.commands {
			programs, rest, _ := strings.Cut(command, " ")
			if !slices.Contains(strings.Split(programs, "|"), name) {
				continue
			}
			if matches(strings.Fields(rest), args) {
				return kind.does
			}
			if sub := operands(args); rest != "" && rest[0] != '-' && len(sub) > 0 && sub[0] == 0 && (args[0].computed || args[0].glob) {
				return computes
			}
		}
	}
	for _, task := range append(tasks(name, args), stem(words[0])) {
		if task.computed {
			return computes
		} else if shipping(task.value) {
			return "deploys or publishes"
		}
	}
	return ""
}

// matches reports whether arguments have the subcommands and the options of a pattern.
func matches(pattern []string, args []word) bool {
	if len(pattern) == 0 {
		return true
	}
	if last := pattern[len(pattern)-1]; last[0] == '-' {
		return slices.ContainsFunc(args, func(w word) bool { return hasOption(last, w.value) }) && matches(pattern[:len(pattern)-1], args)
	}
	return slices.ContainsFunc(operands(args), func(i int) bool {
		return slices.ContainsFunc(strings.Split(pattern[0], "|"), func(name string) bool { ok, _ := path.Match(name, args[i].value); return ok }) &&
			matches(pattern[1:], args[i+1:])
	})
}

func hasOption(alternatives, arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.ContainsFunc(strings.Split(alternatives, "|"), func(option string) bool {
		short := len(option) == 2 && option != "--" && strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "--")
		return name == option || short && strings.Contains(name, option[1:])
	})
}

// maxOperands bounds the search for a subcommand among what may be the values of options.
const maxOperands = 8

// operands returns where the next operand may be. A word after an option may be that option's value.
func operands(args []word) (at []int) {
	for i, arg := range args {
		if arg.option() || strings.HasPrefix(arg.value, "+") {
			continue
		}
		if at = append(at, i); i == 0 || !args[i-1].option() || strings.Contains(args[i-1].value, "=") || len(at) == maxOperands {
			break
		}
	}
	return at
}

// tasks returns the names of the project's tasks and scripts that a command may run.
func tasks(name string, args []word) (names []word) {
	// What is computed after an option is taken for that option's value, as in `make -j $(nproc)`.
	at := func(i int) word {
		return word{value: args[i].value, computed: args[i].computed && (i == 0 || !args[i-1].option())}
	}
	for i, arg := range args {
		if builders.has(name) && !arg.option() && !strings.Contains(arg.value, "=") && !options("-C -f -p --tests").has(args[max(i-1, 0)].value) {
			names = append(names, at(i))
		}
	}
	if runners.has(name) && len(args) > 2 && args[0].value == "workspace" {
		args = args[2:]
	}
	for _, i := range operands(args) {
		if interpreters.MatchString(name) && !strings.ContainsAny(args[i].value, " (") {
			names = append(names, stem(args[i]))
		} else if runners.has(name) {
			names = append(names, at(i))
			for _, j := range operands(args[i+1:]) {
				if options("run run-script task").has(args[i].value) {
					names = append(names, at(i+1+j))
				}
			}
		}
	}
	return names
}

// stem is the name of a script, without its folder and its extension.
func stem(file word) word {
	return word{value: strings.TrimSuffix(path.Base(file.value), path.Ext(file.value))}
}

// shipping reports whether a task is named for deploying or publishing, and not for checking that.
func shipping(task string) bool {
	task = strings.ToLower(camel.ReplaceAllString(task, "$1-$2"))
	return ships.MatchString(task) && (!rehearse.MatchString(task) || strings.Contains(task, "and"))
}
