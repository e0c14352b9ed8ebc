package main

import "testing"

func TestOnlyStatementsThatHideSomethingAreReported(t *testing.T) {
	for statement, want := range map[string]int{
		`if err := f(); err != nil {}`:          0,
		`if err = f(); err != nil {}`:           0,
		`if value, ok := m[key]; ok {}`:         0,
		`switch n := f(); { case n > 0: }`:      0,
		`if !pause.For(ctx, delay) {}`:          0,
		`seen := map[string]bool{"a": true}`:    0,
		`if value, err = f(); err != nil {}`:    1,
		`if err = f(); done {}`:                 1,
		`if m[key] = value; done {}`:            1,
		`if count++; count > 1 {}`:              1,
		`if f(); done {}`:                       1,
		`if value := f(); done { use(value) }`:  1,
		`switch last = f(); { case last > 0: }`: 1,
		`n := map[bool]int{true: 1}[done]`:      1,
		`if done || !pause.For(ctx, delay) {}`:  1,
		`for pause.On(ctx, c, d) && !done { }`:  1,
	} {
		findings, err := check("sample.go", "package sample\nfunc sample() { "+statement+" }")
		if err != nil || len(findings) != want {
			t.Errorf("%s: got %q and the error %v, want %d findings", statement, findings, err, want)
		}
	}
}
