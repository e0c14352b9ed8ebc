//go:build !linux

package machine

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
)

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// RunNode needs Linux.
func (m *Machine) RunNode(context.Context, func()) error { return errors.ErrUnsupported }

// BecomeInitIfAsked does nothing without Linux.
func BecomeInitIfAsked() {}

// RunIsolated needs Linux.
func RunIsolated(*exec.Cmd, string) error { return errors.ErrUnsupported }
