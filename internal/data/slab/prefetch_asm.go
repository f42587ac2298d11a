//go:build amd64 || arm64

package slab

import "unsafe"

//go:noescape
func prefetch(p unsafe.Pointer)

//go:noescape
func prefetchExtents(extents []extent)
