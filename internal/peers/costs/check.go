package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
)

// failure is what check, must and expect panic with. An error or a wrong answer
// always ends its row, so a row reads as the calls that it measures.
type failure struct{ error }

// attempt calls fn, and returns the failure that ended it, if one did.
func attempt(fn func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	fn()
	return nil
}

func check(err error) {
	if err != nil {
		fail(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fail(err)
	}
	return value
}

func expect[T comparable](got, want T) {
	if got != want {
		fail(fmt.Errorf("wrong answer: got %v, want %v", got, want))
	}
}

func expectError(got, want error) {
	if !errors.Is(got, want) {
		fail(fmt.Errorf("wrong answer: got the error %q, want %q", fmt.Sprint(got), want.Error()))
	}
}

func fail(err error) {
	_, file, line, _ := runtime.Caller(2)
	panic(failure{fmt.Errorf("%s:%d: %w", filepath.Base(file), line, err)})
}
