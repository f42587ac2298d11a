//go:build !amd64 && !arm64

package slab

import "unsafe"

func prefetch(unsafe.Pointer) {}

func prefetchExtents([]extent) {}
