package sdktest

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/sdk"
)

// capabilityChecks returns the checks for the capabilities that a backend declares.
func capabilityChecks(d sdk.Description) (checks []check) {
	if slices.Contains(d.Capabilities, sdk.CallFiles) {
		checks = append(checks, check{"call_paths", checkCallPaths}, check{"placed_files", checkPlacedFiles})
		if d.Home != "" {
			checks = append(checks, check{"fresh_home", func(s *session) { checkFreshHome(s, d.Home) }})
		}
	}
	if slices.Contains(d.Capabilities, sdk.CarriesNetwork) {
		checks = append(checks, check{"connections", checkConnections}, check{"names", checkNames},
			check{"ports", checkPorts}, check{"taken_port", checkTakenPort})
	}
	return checks
}

// manages reports whether an act on a path succeeds in a call with some files.
func (s *session) manages(files sdk.Files, act, path string) bool {
	s.Helper()
	spec := s.spec(act, path)
	spec.Files = files
	return s.start(spec, nil).wait(withProgram).Code == 0
}

func (s *session) expect(holds bool, complaint string) {
	s.Helper()
	if !holds {
		s.Error(complaint)
	}
}

// fileOutside makes a file in a folder beside the root.
func (s *session) fileOutside() (folder, file string) {
	s.Helper()
	folder = filepath.Join(filepath.Dir(s.setup.Root), "outside")
	file = filepath.Join(folder, "file")
	s.must(os.Mkdir(folder, 0o755))
	s.must(os.WriteFile(file, nil, 0o644))
	return folder, file
}

func checkCallPaths(s *session) {
	folder, file := s.fileOutside()
	read, write := sdk.Files{Read: []string{folder}}, sdk.Files{Write: []string{folder}}
	s.expect(s.manages(read, actRead, file), "the program could not read a path in files.read")
	s.expect(!s.manages(read, actWrite, file), "the program changed a path that is only in files.read")
	s.expect(!s.manages(sdk.Files{Write: write.Write, Protect: []string{file}}, actWrite, file), "the program changed a path in files.protect")
	s.expect(s.manages(write, actWrite, file), "the program could not change a path in files.write")
	written, _ := os.ReadFile(file)
	s.expect(string(written) == greeting, "a change to a path in files.write did not reach the machine's file")
	s.expect(!s.manages(sdk.Files{}, actRead, file), "a later program could read a path that only an earlier one was given")
}

func checkPlacedFiles(s *session) {
	const at = "/sdktest-placed/file"
	_, file := s.fileOutside()
	placed := sdk.Files{Placed: []sdk.Placed{{Path: file, At: at}, {Path: file + "-missing", At: at + "-missing"}}}
	s.expect(s.manages(placed, actRead, at), "the program did not find a placed file")
	s.expect(!s.manages(placed, actWrite, at), "the program changed a placed file")
	s.expect(!s.manages(sdk.Files{}, actRead, at), "a later program found a file that was placed for an earlier one")
}

func checkFreshHome(s *session, home string) {
	usual, fresh := sdk.Files{}, sdk.Files{FreshHome: true}
	kept, passing := filepath.Join(home, "kept"), filepath.Join(home, "passing")
	s.expect(s.manages(usual, actWrite, kept), "the program could not write to its home")
	s.expect(!s.manages(fresh, actRead, kept), "a fresh home had a file of the usual one")
	s.expect(s.manages(fresh, actWrite, passing), "the program could not write to its fresh home")
	s.expect(!s.manages(fresh, actRead, passing) && !s.manages(usual, actRead, passing), "a later program found a file of a fresh home")
}
