// Package windowstest tests toolhost.exe end to end. Its tests run on Windows,
// or under Wine by .ci/wine.
package windowstest
