// Package chart draws the README's chart from a run on the fake loso. It is a
// test, since only a test can have virtual time:
//
//	go test ./chart -out ../../../docs/quota.svg
package chart
