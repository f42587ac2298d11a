package slab

import "unsafe"

// SliceBytes returns the size of a slice's underlying array.
func SliceBytes[T any](s []T) int { return cap(s) * SizeOf[T]() }

// SizeOf returns the size of a T, without the memory that it points to.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
