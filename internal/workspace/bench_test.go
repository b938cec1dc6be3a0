package workspace

import (
	"fmt"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

// BenchmarkTurn measures what the checkpoint and the scope add to a turn, in a repository of 50,000
// files. The command's figure includes starting the sandbox, and the walk for what is denied.
func BenchmarkTurn(b *testing.B) {
	content := files{".gitignore": "out/\n", ".env": "KEY=1\n"}
	for i := range 50_000 {
		content[fmt.Sprintf("src/m%d/p%d/f%d.go", i/1000, i/20%50, i%20)] = fmt.Sprintf("package p\n\nconst N = %d\n", i)
	}
	p := newProject(b, coding, content)
	p.sh("git init -q; git config gc.auto 0; git config core.looseCompression 0; git add -A; git commit -qm first; sync")
	for _, turn := range []struct {
		name string
		do   func(i int)
	}{
		{"open_and_release", func(int) { p.start().outcome(p.Release(b.Context(), false)) }},
		{"write", func(i int) { p.write("src/m0/p0/f0.go", fmt.Sprint(i)).is(event.OK) }},
		{"command", func(i int) {
			p.command(fmt.Sprintf("echo %d >src/m0/p0/f1.go; mkdir -p out; echo %[1]d >out/cover", i)).is(event.OK)
		}},
		{"walk", func(int) { p.survey(b.Context()) }},
		{"write_and_rollback", func(i int) { p.write("src/m0/p0/f0.go", fmt.Sprint(i)); p.rollback().is(event.OK) }},
		{"list_files", func(int) { p.do("list_files").is(event.OK, "50001") }},
		{"search", func(int) { p.do("search", "pattern", `N = 4999\d`).is(event.OK, "49999") }},
	} {
		b.Run(turn.name, func(b *testing.B) {
			p.t = b
			p.start()
			turn.do(-1) // the first command in a tree also builds the sandbox's view of git
			for i := 0; b.Loop(); i++ {
				turn.do(i)
			}
			p.outcome(p.Release(b.Context(), false))
		})
	}
}

// BenchmarkInstall measures keeping and then rolling back 10,000 ignored files, as a package manager writes them.
func BenchmarkInstall(b *testing.B) {
	p := opened(b, coding, files{".gitignore": "out/\n"})
	for b.Loop() {
		p.command(`mkdir -p $(seq -f out/%g/lib 500); for d in out/*; do for f in {1..20}; do echo $d $f >$d/lib/$f; done; done`).is(event.OK)
		p.rollback().is(event.OK)
	}
}
