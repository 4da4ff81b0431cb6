// Package acceptance runs the scripts under testdata/script against the real
// binary, and holds the tests and benchmarks that span the whole product.
//
// A script starts in an empty folder, with toolhost on its PATH, a HOME of its
// own outside that folder, the state folders under $STATE, and the misbehaving
// backend at $TESTPLUGIN. Beside testscript's commands it has:
//
//	exits N PROGRAM ARG...     like exec, expecting exit status N
//	eventually PROGRAM ARG...  like exec, retried until it succeeds
//	field PATH REGEXP          the JSON on stdout has a value at a.b.0 that matches whole
//	keep VARIABLE [PATH]       set a variable to that value, or to all of stdout
//	secret VARIABLE            set a variable to a made-up secret
//	gone TEXT                  soon, no process has TEXT in its command line
//	needs NAME...              skip without these programs, or "sandbox"; in CI, fail
//
// Each script has a number of its own in $UNIQUE, to mark its processes with,
// as in "sleep 30.$UNIQUE". The condition [root] holds for the superuser, who
// runs every script a second time as an ordinary user. The scripts under jobs
// run once for each built-in backend, which $BACKEND names.
package acceptance
