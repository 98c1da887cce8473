package control

// A goroutine's stack starts small and doubles when it is full, at a cost for
// each frame on it. Steps and tasks are short, deep and many, so that can be a
// fifth of their time. These make room once, while there are few frames.

// growForStep leaves a stack of 32 KiB.
//
//go:noinline
func growForStep() {
	var frame [16 << 10]byte
	use(frame[:])
}

// growForTask leaves one of 8 KiB, since thousands of tasks may be waiting.
//
//go:noinline
func growForTask() {
	var frame [4 << 10]byte
	use(frame[:])
}

//go:noinline
func use([]byte) {}
