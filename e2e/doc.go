// Package e2e tests the weir command through real sockets. Most behaviour is in the scripts under
// testdata; script_test.go lists the commands that they use.
package e2e
