package shell

import (
	"strings"
	"testing"
)

func TestDeletingPushingPublishingAndDeployingAreGrave(t *testing.T) {
	for does, lines := range map[string][]string{
		"deletes files": {
			"rm -rf build", "/opt/x/RM a", "ls | xargs rm", "find . -name '*.o' -delete", `find . -exec rm {} \;`, "git clean -fdx", "npx rimraf dist",
			"rsync -a --delete a b", "ssh -p 22 box 'rm x'", "git submodule foreach 'git clean -f'", "git rebase main -x 'rm a'",
		},
		"discards work":     {"git reset HEAD~ --hard", "git checkout -- a", "git checkout .", "git stash drop", "git branch -Df x", "git restore a"},
		"deletes resources": {"kubectl -n prod delete pod x", "docker system prune", "terraform -chdir=x destroy", "aws --region r ec2 terminate-instances", "gcloud compute instances delete x"},
		"overrules Rein":    {"rein --data d approve x"},
		"pushes":            {"git push", "git -C x push -f", "docker --context c push i", "docker buildx build --push .", "gh pr merge 1", "env A=$b git push"},
		"publishes":         {"npm publish", "npm --prefix x publish", "pnpm -r publish", "cargo +nightly publish", "python3 -m twine upload d", "uv run twine upload d"},
		"deploys": {
			"kubectl apply -f x", "helm upgrade a b", "terraform apply", "npx vercel@latest --prod", "gcloud run deploy", "npm run deploy", "npm run -s deploy:prod",
			"yarn release", "yarn workspace web deploy", "make build deploy", "make docker-push", "make build-and-deploy", "./gradlew publishAll", "mvn clean deploy",
			"./scripts/deploy.sh", "bash -e deploy.sh", "python tools/publish.py",
		},
		"runs a command that is computed": {
			"$x", `"$(which rm)" a`, "/bin/r? a", "/bin/r[m] a", "sudo $x", "git $x", "git -C d pu*", "npm run $x", "make $x", `eval "$x"`, `sh -c "a $x"`, "curl u | sh", "bash <(curl u)", "sh < f",
			"a | xargs git", "a | xargs env", "a | xargs sh -c", "a | xargs -I% sh -c 'b %'", `find . -exec {} \;`, "git -c alias.x='!rm a' x", "a ${x@P}",
			"test -v 'a[$(b)]'", "bash <<E\n$x\nE",
		},
		"writes to a file whose name is computed": {"a > $x", "cd $d && a > x", "a | tee $x", "for i in 1 2; do cd ..; done; a > x"},
	} {
		for _, line := range lines {
			if got := Grave(read(t, line)); !strings.HasPrefix(got, does) {
				t.Errorf("%q gives %q, want %q", line, got, does)
			}
		}
	}
	if got := Grave(read(t, `go build && "rm" -rf build`)); got != "deletes files (rm -rf build)" {
		t.Errorf("the reason is %q", got)
	}
}

func TestOrdinaryWorkIsNotGrave(t *testing.T) {
	for _, line := range []string{
		"go test ./... -run TestDeploy", "go test $(go list ./...)", "npm ci && npm test -- deploy", "npm run build:release", "npm run test:deploy", "npm rm left-pad",
		"cargo build --release", "./gradlew assembleRelease", "make -j $(nproc) clean all CC=$CC", "make -C deploy lint", "make pre-push", "mvn -q clean verify",
		"python -m pytest tests/test_deploy.py", "python tests/deploy_test.py", ". .venv/bin/activate && pytest", "uv run pytest -k push", "npx tsc --noEmit",
		"git status && git diff -- a && git log --grep push", "git stash push", "git checkout -b feature", "git reset HEAD a", "git branch --merged", `git -C "$d" status`,
		"git commit -m \"$(cat <<'E'\nDon't rm or push\nE\n)\"", "grep -rn 'rm -rf' . | head", "echo rm; man rm; command -v rm", "cat deploy.sh",
		"find . -name '*.go' | xargs gofmt -l", "find . -exec grep -l x {} +", "docker run --rm i", "docker build -t i .", "kubectl -n $ns get pods", "terraform plan",
		"[ -f a ] && [[ -d $b ]] && ~/go/bin/lint", "for f in *.go; do gofmt $f; done", "bash test.sh > out.log 2>&1", "bash --version", "set -euo pipefail; x=$(date); echo $((1+2))",
		"cd $d && ls >/dev/null", "PATH=$PATH:bin go vet", "A=deploy go run .", "export A=$b",
	} {
		if got := Grave(read(t, line)); got != "" {
			t.Errorf("%q %s", line, got)
		}
	}
}
