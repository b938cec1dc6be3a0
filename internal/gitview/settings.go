package gitview

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// carried are the settings that decide what counts as a change. No other reaches the view.
var carried = strings.Fields(`core.filemode core.symlinks core.ignorecase core.precomposeunicode core.autocrlf core.eol
	core.whitespace core.quotepath core.abbrev extensions.objectformat`)

// fixed settings come last. In a sandbox a file has another device, inode and owner, so
// git would otherwise read every file to learn that none changed. Submodules' histories are not shown.
const fixed = `[core]
	repositoryformatversion = 1
	bare = false
	checkstat = minimal
	trustctime = false
[diff]
	ignoresubmodules = all
[gc]
	auto = 0
`

var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (m *maker) writeSettings() error {
	out, err := m.user.run("", "config", "--list", "-z")
	if err != nil {
		return err
	}
	settings := map[string]string{
		"core.excludesfile": filepath.Join(userFolder(), "ignore"), "core.attributesfile": filepath.Join(userFolder(), "attributes"),
	}
	for _, setting := range records(out, "\x00") {
		name, value, valued := strings.Cut(setting, "\n")
		if !valued {
			value = "true"
		}
		settings[name] = value
	}
	var config strings.Builder
	for _, name := range carried {
		if value, set := settings[name]; set {
			section, key, _ := strings.Cut(name, ".")
			fmt.Fprintf(&config, "[%s]\n\t%s = \"%s\"\n", section, key, quoted.Replace(value))
		}
	}
	// The user's file for every repository, and then this repository's.
	both := func(setting, name string) error {
		path := settings[setting]
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(os.Getenv("HOME"), rest)
		}
		var general string
		// One in the working tree could be a link that an agent made.
		if filepath.IsAbs(path) && !strings.HasPrefix(path, m.Top+"/") {
			general = content(path)
		}
		return m.write(name, general+"\n"+content(filepath.Join(m.Common, name)))
	}
	return errors.Join(
		m.write("config", config.String()+fixed), m.write("HEAD", "ref: refs/heads/main\n"),
		both("core.excludesfile", "info/exclude"), both("core.attributesfile", "info/attributes"),
	)
}
