// Package proto is the code generated from backend.proto. Backends written in
// Go use package sdk instead.
package proto

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
