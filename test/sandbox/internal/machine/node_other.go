//go:build !linux

package machine

import (
	"context"
	"errors"
	"syscall"
)

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// RunNode needs Linux.
func (m *Machine) RunNode(context.Context, func()) error { return errors.ErrUnsupported }

// BecomeInitIfAsked does nothing without Linux.
func BecomeInitIfAsked() {}
