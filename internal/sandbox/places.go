package sandbox

import "strings"

// This file lists where systems and toolchains keep things. Lists in one string are patterns that spaces separate.

// systemPaths may be read. Of /etc that is only what programs need to start, since much else there holds credentials.
var systemPaths = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store
	/sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm/transparent_hugepage
	/etc/ld.so.* /etc/ld-musl-* /etc/alternatives /etc/passwd /etc/group /etc/localtime /etc/timezone /etc/locale.alias
	/etc/os-release /etc/debian_version /etc/lsb-release /etc/*-release /etc/protocols /etc/services /etc/mime.types
	/etc/magic /etc/terminfo /etc/fonts /etc/shells
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/java /etc/pki/tls/cert.pem /etc/pki/tls/certs/ca-bundle.* /etc/pki/tls/openssl.cnf
	/etc/java /etc/java-* /etc/maven/m2.conf /etc/maven/logging /etc/python3* /etc/perl /etc/php/*/cli
	/etc/php/*/mods-available /etc/R /etc/mono /etc/chromium.d
	/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer
	/Library/Frameworks /Library/Java /Applications/Xcode*.app /private/var/db/timezone /private/var/db/dyld
	/private/var/db/xcode_select_link /private/var/select`)

// systemMasks are hidden in each of systemPrefixes.
var systemPrefixes = []string{"/usr", "/usr/local"}

const systemMasks = installationMasks + " etc home src var ssl/private lib/ssl/private"

// sharedFolders are never shown whole, even on PATH.
var sharedFolders = strings.Fields(`/tmp /var /var/tmp /var/lib /etc /home /root /opt /srv /mnt /media
	/Users /Volumes /private /private/tmp /private/etc /private/var`)

// inherited may be read in the folders between the workspace and the top of its repository.
const inherited = "node_modules .gitignore .gitattributes .editorconfig .tool-versions .python-version .nvmrc rust-toolchain*"

// programs are followed from PATH to where they are installed.
var programs = strings.Fields(`go node npm npx yarn pnpm bun deno python python3 pytest uv poetry tox
	java mvn gradle cargo rustc ruby bundle php dotnet cc gcc clang make cmake git`)

// installationVars name installations that need not be on PATH.
var installationVars = strings.Fields(`GOROOT JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME VIRTUAL_ENV CONDA_PREFIX DOTNET_ROOT`)

// trustVars name the certificates of authorities, which are public.
var trustVars = strings.Fields(`SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO`)

// installations are known by a mark, so that a project with its bin folder on PATH is not taken for one.
var installations = []struct{ mark, parts string }{
	{"pkg/tool", "bin pkg src lib api misc go.env VERSION"},
	{"pyvenv.cfg", "bin lib lib64 include share pyvenv.cfg"},
	{"conda-meta", "bin lib lib64 libexec include share ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf *-conda-*"},
	{"lib/python3* lib/pypy3* lib/node_modules include/node lib/ruby lib/rustlib lib/gcc lib/clang lib/php share/cmake-*", "bin lib lib64 libexec include"},
	{"share/cmake-*", "share/cmake-*"},
	{"bin/npm-cli.js bin/yarn.js bin/pnpm.cjs", "bin lib dist node_modules package.json index.js"},
	{"lib/modules lib/tools.jar", "bin lib jre conf include jmods release"},
	{"bin/m2.conf lib/gradle-*", "bin boot lib conf/logging"},
	{"Cellar", "bin sbin lib include share opt Cellar Frameworks etc/ca-certificates etc/openssl*/cert.pem etc/openssl*/openssl.cnf"},
	{"host/fxr", "dotnet host sdk sdk-manifests shared packs"},
}

// installationMasks are where an installation's own settings may name a registry with its password.
const installationMasks = "pip.conf .condarc etc/npmrc etc/gitconfig etc/pip.conf conf/settings.xml lib/node_modules/npm/npmrc"

const (
	shimmed      = "bin libexec shims versions version plugins *.d"
	shimmedMasks = "versions/*/pip.conf versions/*/.condarc versions/*/etc/npmrc versions/*/envs/*/pip.conf"
	installMasks = "installs/*/*/pip.conf installs/*/*/etc/npmrc installs/*/*/conf/settings.xml"
)

// homes are the folders of version managers and package managers: named by a variable, or else at their usual place in the user's home.
var homes = []struct{ variable, usual, read, stores, masked string }{
	{variable: "GOPATH", usual: "go", stores: "pkg/mod pkg/sumdb", masked: "pkg/mod/cache/vcs"},
	{variable: "PYENV_ROOT", usual: ".pyenv", read: shimmed, masked: shimmedMasks},
	{variable: "RBENV_ROOT", usual: ".rbenv", read: shimmed},
	{variable: "NODENV_ROOT", usual: ".nodenv", read: shimmed, masked: shimmedMasks},
	{variable: "GOENV_ROOT", usual: ".goenv", read: shimmed},
	{variable: "NVM_DIR", usual: ".nvm", read: "versions alias nvm.sh nvm-exec", masked: "versions/*/*/etc"},
	{variable: "VOLTA_HOME", usual: ".volta", read: "bin tools layout.*"},
	{variable: "ASDF_DATA_DIR", usual: ".asdf", read: "bin lib shims installs plugins", masked: installMasks},
	{variable: "MISE_DATA_DIR", usual: ".local/share/mise", read: "shims installs plugins", masked: installMasks},
	{variable: "SDKMAN_DIR", usual: ".sdkman", read: "candidates", masked: "candidates/maven/*/conf/settings.xml"},
	{variable: "RUSTUP_HOME", usual: ".rustup", read: "toolchains settings.toml"},
	{variable: "CARGO_HOME", usual: ".cargo", read: "bin", stores: "registry git"},
	{variable: "GRADLE_USER_HOME", usual: ".gradle", read: "jdks", stores: "caches/modules-2 wrapper"},
	{variable: "PYTHONUSERBASE", usual: ".local", read: "lib/python*"},
	{variable: "COREPACK_HOME", usual: ".cache/node/corepack", stores: "."},
	{variable: "PNPM_HOME", usual: ".local/share/pnpm", read: "global .tools"},
	{variable: "PLAYWRIGHT_BROWSERS_PATH", usual: ".cache/ms-playwright", read: "."},
	{
		read: `.tool-versions .python-version .nvmrc .local/share/uv/python .local/share/uv/tools .local/pipx/venvs
			.local/share/pipx/venvs .local/share/pypoetry/venv .local/share/virtualenvs .cache/pypoetry/virtualenvs
			.gem/ruby .local/share/gem/ruby .yarn/berry/cache Library/Python`,
		stores: ".m2/repository .m2/wrapper .nuget/packages",
	},
	// This one has no usual place of its own: it is in GOPATH.
	{variable: "GOMODCACHE", usual: "\x00", stores: ".", masked: "cache/vcs"},
}
