package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// passedVars are the variables that a command inherits. No other does.
var passedVars = slices.Concat(installationVars, trustVars, strings.Fields(`USER LOGNAME TZ LANG LANGUAGE LC_ALL LC_CTYPE
	LC_COLLATE LC_MESSAGES LC_NUMERIC LC_TIME CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH
	PYTHONPATH PYENV_VERSION CONDA_DEFAULT_ENV PIP_INDEX_URL NODE_PATH NODE_ENV RBENV_VERSION RUSTUP_TOOLCHAIN RUSTFLAGS
	RUST_BACKTRACE DEVELOPER_DIR SDKROOT`))

// goVars are inherited too, from the environment or from what `go env -w` saved.
var goVars = strings.Fields(`GOPATH GOMODCACHE GOFLAGS GOTOOLCHAIN GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB
	GOEXPERIMENT GOAMD64 GOARM64 GO111MODULE CGO_ENABLED CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_LDFLAGS`)

// fixedVars tell tools that nobody is at a terminal, and keep them from littering.
var fixedVars = map[string]string{
	"CI": "true", "TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "false",
	"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_CONFIG_NOSYSTEM": "1",
	// The workspace is a mount of its own, and .git may be above it.
	"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
	"PYTHONDONTWRITEBYTECODE":         "1", "PYTHONUNBUFFERED": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1",
	"npm_config_update_notifier": "false", "npm_config_audit": "false", "npm_config_fund": "false",
}

// gitSettings are the user's, as a command sees them. The workspace may have another owner, and tests make commits.
const gitSettings = "[safe]\n\tdirectory = *\n[user]\n\tname = sandbox\n\temail = sandbox@localhost\n"

// login finds a user or a password in a URL.
var login = regexp.MustCompile(`://[^/\s]*@`)

// goSettings returns those of goVars that the user has set.
func goSettings(home string) map[string]string {
	saved := map[string]string{}
	config, _ := os.UserConfigDir()
	if file := cmp.Or(os.Getenv("GOENV"), filepath.Join(cmp.Or(config, home), "go", "env")); filepath.IsAbs(file) {
		data, _ := os.ReadFile(file) //nolint:gosec // the user's own settings
		for line := range strings.Lines(string(data)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			saved[name] = value
		}
	}
	settings := map[string]string{}
	for _, name := range goVars {
		settings[name] = cmp.Or(os.Getenv(name), saved[name])
	}
	return settings
}

// rooms are the private places of one run, as the command sees them.
type rooms struct {
	workspace, home, tmp, goCache string
	// proxy is an address, or empty.
	proxy string
}

func (j *job) environ(r rooms) []string {
	env := maps.Clone(j.tools.vars)
	for _, name := range passedVars {
		env[name] = os.Getenv(name)
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" || login.MatchString(value) })
	maps.Copy(env, fixedVars)
	// The project's own environment comes last: an agent may write there, and must not replace a gate's program.
	path := slices.Clone(j.tools.path)
	for _, venv := range glob(j.root, ".venv/bin venv/bin") {
		path = append(path, r.workspace+strings.TrimPrefix(venv, j.root))
	}
	env["PATH"] = strings.Join(path, string(filepath.ListSeparator))
	env["PWD"], env["HOME"], env["TMPDIR"], env["GOCACHE"] = r.workspace, r.home, r.tmp, r.goCache
	if r.proxy == "" {
		// These would spend minutes on retries.
		env["CARGO_NET_OFFLINE"], env["npm_config_offline"], env["PIP_RETRIES"], env["UV_OFFLINE"] = "true", "true", "0", "1"
	} else {
		url, direct := "http://"+r.proxy, "localhost,127.0.0.1,::1"
		for name, value := range map[string]string{"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct} {
			env[name], env[strings.ToLower(name)] = value, value
		}
		env["NODE_USE_ENV_PROXY"] = "1"
	}
	maps.Copy(env, j.Env)
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}
