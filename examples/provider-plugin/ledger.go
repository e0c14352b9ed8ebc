package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/podscale/podscale/provider"
)

// ledger maps node ids to nodes, for all clusters that share the machines.
type ledger map[string]provider.Node

func (l ledger) inUse(machine string) bool {
	for _, node := range l {
		if node.Machine == machine {
			return true
		}
	}
	return false
}

// withLedger loads the ledger, calls use, and saves the ledger. It locks the file, because each podscale command runs
// its own plugin process. It saves even if use fails, so that a Create that ran out of machines keeps its nodes.
func (r *rack) withLedger(use func(ledger) error) error {
	file, err := os.OpenFile(r.Ledger, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	lent := ledger{}
	if err := json.NewDecoder(file).Decode(&lent); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	useErr := use(lent)
	text, err := json.Marshal(lent)
	return errors.Join(useErr, err, os.WriteFile(r.Ledger, text, 0o600))
}
