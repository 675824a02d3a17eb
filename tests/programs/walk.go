// A few functions and a method, for reading Go's own table of names.
package main

type tree struct{ left, right *tree }

//go:noinline
func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

//go:noinline
func (t *tree) size() int {
	if t == nil {
		return 0
	}
	return t.left.size() + t.right.size() + 1
}

func main() {
	println(grow(10).size())
}
