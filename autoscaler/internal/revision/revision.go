// Package revision computes a node type's revision: the digest that decides whether a running node is outdated.
//
// A revision depends only on the user's cluster file and mounted files, so that upgrading podscale replaces no node.
// Revisions are stored on running pods, which makes this package a stored format.
//
// Format 1 hashed a node's whole start command, podscale's own scripts included. To keep those revisions valid, this
// package holds a frozen copy of that command, which is hashed and never run. The commands that do run are in
// package framework, and may change freely. Never edit the frozen copy, or share code between it and those.
package revision

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Of returns the revision of a node type. The shape is what the provider makes of the type's node_config.
//
// When a new key of the cluster file changes how nodes start, append its value to the hashed parts, but only if the
// file sets it. Files without the key then keep their revisions.
func Of(cluster *config.Cluster, nodeType config.NodeType, shape provider.Shape, files provider.Files) string {
	var frozen process
	switch cluster.Framework {
	case config.Ray:
		frozen = rayProcess(cluster, nodeType, shape)
	case config.Dask:
		frozen = daskProcess(cluster, nodeType, shape)
	}
	frozen.addSetup(cluster, nodeType, files)

	parts := []any{shape.Revision, frozen, nodeType.Hosts}
	if security := cluster.Security; security.Token || security.TLS {
		parts = append(parts, map[string]bool{"token": security.Token, "tls": security.TLS})
	}
	text, _ := json.Marshal(parts) // Strings, numbers and maps of them always encode.
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:6])
}
