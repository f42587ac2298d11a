package slab

// Queue is a first-in, first-out queue. Each element keeps the position that it was pushed at, counting from 0.
type Queue[T any] struct {
	pages      [][]T // the first page holds the head
	head, tail uint64
}

// Head returns the position of the oldest element, or Tail if there is none.
func (q *Queue[T]) Head() uint64 { return q.head }

// Tail returns the position that the next element will get.
func (q *Queue[T]) Tail() uint64 { return q.tail }

// At returns the element at a position in [Head, Tail).
func (q *Queue[T]) At(position uint64) *T {
	return &q.pages[position/pageLen-q.head/pageLen][position%pageLen]
}

// Push adds an element.
func (q *Queue[T]) Push(element T) {
	if q.tail%pageLen == 0 {
		q.pages = append(q.pages, make([]T, pageLen))
	}
	*q.At(q.tail) = element
	q.tail++
}

// Pop removes the oldest element.
func (q *Queue[T]) Pop() {
	q.head++
	if q.head%pageLen == 0 {
		q.pages[0] = nil // so that the page can be collected
		q.pages = q.pages[1:]
	}
}

// Bytes returns the heap memory that the queue holds.
func (q *Queue[T]) Bytes() int { return len(q.pages) * pageLen * SizeOf[T]() }
