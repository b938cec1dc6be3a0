package shell

import (
	"slices"
	"strings"
	"testing"
)

func read(t testing.TB, line string) []Segment {
	t.Helper()
	segments, err := Segments(line)
	if err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return segments
}

func texts(segments []Segment) (all []string) {
	for _, s := range segments {
		all = append(all, s.Text)
	}
	return all
}

func TestACommandIsFoundWhereverItStands(t *testing.T) {
	for _, line := range []string{
		"a && git push", "a || git push", "a; git push", "a & git push", "a\ngit push", "a | git push", "a |& git push", "! git push",
		"(git push)", "{ git push; }", "a $(git push)", "a \"x $(git push)\"", "a `git push`", "a `b \\`git push\\``", "a <(git push)", "a >(git push)",
		"a > $(git push)", "x=$(git push)", "x=(1 $(git push))", "export x=$(git push)", "a ${x:-$(git push)}", "a ${x/y/$(git push)}", "a ${x:$(git push)}",
		"a $(( $(git push) ))", "[[ -n $(git push) ]]", "a <<E\n$(git push)\nE", "a <<< $(git push)", "f() { git push; }", "time git push", "coproc git push",
		"if a; then b; else git push; fi", "while git push; do a; done", "for x in $(git push); do a; done", "case x in y) git push;; esac",
		"a \r#; git push", "a \\\r\ngit push",

		`"git" pu\sh`, `g'i't   "push"`, `$'\x67it' $'pus\150'`, "git \\\n push", "gi\\\nt push", "{git,push}", "{,git} push", "git push >/dev/null 2>&1",
		"A=1 git push", "/usr/bin/git push", "/usr/lib/../bin/git push", "git -C x -c a=b --no-pager push", "git --git-dir=x push",

		"env -i -u X A=1 git push", "env - git push", "env -S 'git push'", "sudo -Eu root -- git push", "sudo --user root A=1 git push", "timeout -k 1 5 git push",
		"nohup nice -n 5 stdbuf -oL git push", "command git push", "exec -a x git push", "/usr/bin/time -f %e git push", "a | xargs -n1 -P 2 git push",
		`find . -exec a {} + -execdir git push \;`, "flock f git push", "flock f -c 'git push'", "su me -c 'git push'", "watch -n1 'a; git push'",
		"sh -c 'a; git push'", "bash -euo pipefail -c 'git push'", "bash +x -lc 'git push' name", `sh -c "sh -c 'git push'"`, "eval 'a;' git push",
		"trap 'git push' EXIT", "alias a='git push'", "bash <<'E'\ngit push\nE", "sh -s x <<E\ngit push\nE", "sudo sh <<< 'git push'", ". /dev/stdin <<< 'git push'",
	} {
		if got := texts(read(t, line)); !slices.Contains(got, "git push") {
			t.Errorf("%q gives %q", line, got)
		}
	}
}

func TestSegmentsHoldNothingThatDoesNotRun(t *testing.T) {
	for line, want := range map[string][]string{
		"":                                  nil,
		"# git push":                        nil,
		`git commit -m "a; git push" # b`:   {"git commit -m 'a; git push'"},
		`"git status" x ''`:                 {"'git status' x ''"},
		`echo "it's" '$(a)' "$HOME" "a $b"`: {`echo 'it'\''s' '$(a)' $HOME "a $b"`},
		"cat <<'E'\n$(git push)\nE":         {"cat"},
		"npm test 2>&1 | tail -5":           {"npm test", "tail -5"},
		"./gradlew test":                    {"./gradlew test"},
		"npx jest --ci":                     {"npx jest --ci"},
		"command -v git":                    {"command -v git"},
		"git --version":                     {"git --version"},
		"ls a.{c,h} {} x{1..999}":           {"ls a.c a.h {} x{1..999}"},
		"for f in a b; do wc $f; done":      {"wc $f"},
	} {
		if got := texts(read(t, line)); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestAnAllowedPrefixAdmitsNothingElse(t *testing.T) {
	for _, line := range []string{
		"ls; PATH=. ls", "ls; PATH=.; ls", "ls; export PATH=.", "ls; > file", "ls; ./ls", "ls; 'ls x'", "ls; for PATH in .; do ls; done",
		"ls ${BASH_ENV:=x}", "ls ${_@P}", "ls; [[ a || rm == x ]]", "ls; ((rm - x))", "ls; $x",
	} {
		if got := texts(read(t, line)); !slices.ContainsFunc(got, func(text string) bool { return !strings.HasPrefix(text, "ls") }) {
			t.Errorf("%q gives only %q", line, got)
		}
	}
}

func TestALineThatCannotBeReadIsAnError(t *testing.T) {
	for line, want := range map[string]string{
		"a 'b":                     "cannot be parsed",
		"sh -c 'a \"b'":            "cannot be parsed",
		"a\x00b":                   "not text",
		"a \xff":                   "UTF-8",
		"a @($(b))":                "extended globs",
		"a # \\\nb":                "shells disagree",
		`a $'\'; b; #'`:            "shells disagree",
		`a "${x:-'$(b)'}"`:         "shells disagree",
		"a &>x b":                  "shells disagree",
		strings.Repeat("a", 65537): "longer than",
		"cd " + strings.Repeat("a/", 2000) + "; b " + strings.Repeat("{1..200} ", 20): "expands to more",
		strings.Repeat("a;", 1001):                               "more than 1000 commands",
		strings.Repeat("a|", 30000) + "a":                        "more than 1000 commands",
		strings.Repeat("env ", 40) + "a":                         "32 deep",
		strings.Repeat("eval ", 40) + "a":                        "32 deep",
		strings.Repeat("a {1..200}{a} ", 4000):                   "expands to more",
		strings.Repeat("$(", 20000) + strings.Repeat(")", 20000): "",
	} {
		if _, err := Segments(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", line, err, want)
		}
	}
	if got := read(t, strings.Repeat("a && ", 999)+"a"); len(got) != 1000 {
		t.Errorf("a list at the limit gives %d segments", len(got))
	}
}

func TestPathsAreSeenFromWhereTheLineStarts(t *testing.T) {
	for line, want := range map[string]string{
		"a > x 2>> y &> z":                       "x y z",
		"a >/dev/null 2>&1 >&- <in > >(b) <<< s": "",
		"a >& x; { b; } >| y; > z; c <> w":       "w x y z",
		"a | tee -a x /dev/stderr":               "x",
		"sh -c 'a > x'; npx -c 'a > y'":          "x y",
		"cd src && a > x":                        "src/x",
		"cd src; a > x":                          "src/x x",
		"cd src || a > x":                        "src/x x",
		"cd src && cd .. && a > ../x":            "../x",
		"(cd src && a) > x; a $(cd b) > y":       "x y",
		"cd /tmp && a > x > ~/../y":              "/tmp/x ~/../y",
		"cd $d && a > x > /y":                    "/y",
		"a > $x > *.go":                          "",
	} {
		if _, got := Paths(read(t, line)); strings.Join(got, " ") != want {
			t.Errorf("%q writes %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{
		"cat a/.env", `cat ./a/b/../'.e'nv`, "cd a && cat .env", "b < a/.env", "b --env-file=a/.env", "curl -d@a/.env", "git show HEAD:a/.env",
		"F=a/.env b", "cat a/.{env,x}", "for f in a/.env; do cat $f; done", "b $(<a/.env)", "uv run sh -c 'cat a/.env'", "a/.env",
	} {
		if got, _ := Paths(read(t, line)); !slices.Contains(got, "a/.env") {
			t.Errorf("%q names %q", line, got)
		}
	}
}

func BenchmarkJudgingALine(b *testing.B) {
	for b.Loop() {
		segments := read(b, `cd web && CI=1 timeout 600 npm test -- --grep "log in" 2>&1 | tee out.log | tail -n 50`)
		Grave(segments)
		Paths(segments)
	}
}
