package governance

// This file says what the variables that a call sets can do to its programs.

import (
	"slices"
	"strings"
)

// AnyVariable covers every ordinary variable, as one of a policy's overrides.
const AnyVariable = "*"

var (
	// steeringVariables change what toolhost, a shell, git or a loader does before
	// the program that was judged even starts.
	steeringVariables = strings.Fields(`TOOLHOST_* PATH PATHEXT COMSPEC SYSTEMROOT SHELL HOME USERPROFILE XDG_CONFIG_*
		IFS ENV BASH_* SHELLOPTS BASHOPTS PS4 PROMPT_COMMAND CDPATH ZDOTDIR POSIXLY_CORRECT MSYS* CYGWIN
		LD_* DYLD_* GCONV_PATH GLIBC_TUNABLES LOCPATH NLSPATH MALLOC_TRACE
		GIT_CONFIG* GIT_SSH* GIT_*DIR GIT_*DIRECTOR* GIT_WORK_TREE GIT_INDEX_FILE GIT_TRACE* GIT_EXEC_PATH GIT_EXTERNAL_DIFF
		GIT_PROXY_COMMAND GIT_ALLOW_PROTOCOL`)
	// codeVariables pick code for a program to load or start.
	codeVariables = strings.Fields(`OPENSSL_CONF OPENSSL_MODULES OPENSSL_ENGINES *PAGER *EDITOR VISUAL BROWSER LESSOPEN LESSCLOSE *_ASKPASS
		PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONWARNINGS PYTHONBREAKPOINT PYTHONINSPECT PYTHONPYCACHEPREFIX
		PYTHONPLATLIBDIR PYTEST_ADDOPTS PYTEST_PLUGINS PIP_* UV_* VIRTUAL_ENV CONDA_* PYENV_* ASDF_* MISE_* VOLTA_* RBENV_*
		NODE_OPTIONS NODE_PATH NODE_REPL_EXTERNAL_MODULE NPM_CONFIG_* YARN_* COREPACK_* BUN_OPTIONS
		PERL5* PERLLIB RUBYOPT RUBYLIB GEM_* BUNDLE_* LUA_* PHPRC PHP_INI_SCAN_DIR R_PROFILE* AWKPATH AWKLIBPATH
		CLASSPATH *JAVA_OPTIONS JAVA_TOOL_OPTIONS JAVA_HOME *_OPTS MAVEN_ARGS GRADLE_USER_HOME DOTNET_STARTUP_HOOKS CORECLR_*
		GOFLAGS GOROOT GOENV GOWORK GOTOOLCHAIN GOCACHE* GOMODCACHE GOPATH GOAUTH CGO_*FLAGS*
		CC CXX CPP AR AS LD FC CFLAGS CXXFLAGS CPPFLAGS LDFLAGS COMPILER_PATH GCC_EXEC_PREFIX PKG_CONFIG CMAKE_* *MAKEFLAGS MAKEFILES
		RUSTC RUSTC_* RUSTDOC *RUSTFLAGS RUSTDOCFLAGS RUSTUP_* CARGO_HOME CARGO_ALIAS_* CARGO_BUILD_RUST* CARGO_TARGET_*_RUNNER CARGO_TARGET_*_LINKER
		KUBECONFIG AWS_CONFIG_FILE DOCKER_CONFIG TF_CLI_* RSYNC_RSH RIPGREP_CONFIG_PATH GREP_OPTIONS TAR_OPTIONS ZIPOPT`)

	variableName = lazyRegexp(`^[A-Za-z_]\w*$`)
	// inertSetting is a variable with a value that changes only how output looks.
	inertSetting = lazyRegexp(`^(?:(?:LANG|LC_[A-Z]+)=(?:C|POSIX|\w+\.(?i:utf-?8))` +
		`|TZ=\w[\w+-]*(?:/[\w+-]+)*|(?:CI|NO_COLOR|FORCE_COLOR|CLICOLOR|COLUMNS|LINES)=\w*|(?:GIT_)?PAGER=cat|TERM=dumb)$`)
)

// SteersShell reports whether an environment variable changes which commands a
// shell runs, or where. Judge.Shell assumes that none but PATH reaches the
// shell, other than by the overrides that it is shown.
func SteersShell(key string) bool {
	return strings.HasPrefix(key, "BASH") || slices.Contains(
		[]string{"PATH", "CDPATH", "PWD", "OLDPWD", "ENV", "IFS", "SHELLOPTS", "PS4", "EXECIGNORE", "GLOBIGNORE"}, key)
}

// SteersPrograms reports whether a variable is known to pick code for programs
// to run, or to steer toolhost, a shell, git or a loader.
func SteersPrograms(key string) bool {
	key = strings.ToUpper(key)
	return matchesAny(steeringVariables, key) || matchesAny(codeVariables, key)
}

// IsOrdinary reports whether AnyVariable covers a variable. anyCode says that the
// caller may run any code anyway, so that a variable which only picks code gives
// it nothing more.
func IsOrdinary(key string, anyCode bool) bool {
	upper := strings.ToUpper(key)
	steers := SteersShell(upper) || matchesAny(steeringVariables, upper)
	return variableName().MatchString(key) && !steers && (anyCode || !matchesAny(codeVariables, upper))
}

// IsInert reports whether a variable with this value is known to change nothing but
// how output looks. AnyVariable covers it everywhere, even for a program with rules.
func IsInert(key, value string) bool { return inertSetting().MatchString(key + "=" + value) }
