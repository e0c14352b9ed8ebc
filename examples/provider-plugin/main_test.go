package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

func TestRackConforms(t *testing.T) {
	settings := fmt.Sprintf("ledger: %s\nmachines:\n", filepath.Join(t.TempDir(), "rack.json"))
	for i := range 30 {
		settings += fmt.Sprintf("  - 192.0.2.%d\n", i+1)
	}
	providertest.Suite{
		Open:     open,
		Config:   provider.Config{Settings: []byte(settings)},
		Template: provider.Template{Type: "server"},
		Skip:     map[string]string{"TheHostsOfASliceShareATag": "a rack has no slices"},
	}.Run(t)
}
