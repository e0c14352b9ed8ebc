package desired

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
)

func specWithHead(block string) provider.Spec {
	ports := []provider.Port{{Name: "gcs", Number: 6379}, {Name: "dashboard", Number: 8265}}
	return provider.Spec{
		Settings:   []byte(block),
		Autoscaler: &provider.Autoscaler{Image: "x"},
		Templates: []provider.Template{{
			Type:    "head",
			Role:    provider.Head,
			Config:  []byte("image: x"),
			Process: provider.Process{Ports: ports},
		}},
	}
}

func TestAnObjectOfTheFileStandsInForAGeneratedOne(t *testing.T) {
	const block = `
companions:
  web: {image: x, ports: [80], rules: [{resources: [pods], verbs: [get]}], expose: {ingress: {}, istio: {gateway: g}}}
volumes: {data: {size: 1Gi}}
expose_dashboard: {ingress: {}}
`
	builder := Builder{Cluster: "train", Namespace: "ml"}
	plain, err := builder.Build(specWithHead(block))
	if err != nil {
		t.Fatal(err)
	}
	for _, generated := range plain.Objects(Secrets{}) {
		if generated.CreateOnly || generated.GetKind() == "Deployment" {
			continue
		}
		manifest := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {own: 'yes'}}}",
			generated.GetAPIVersion(), generated.GetKind(), generated.GetName())
		state, err := builder.Build(specWithHead(block + "manifests: [" + manifest + "]"))
		if err != nil {
			t.Errorf("%s: %v", manifest, err)
			continue
		}
		var owners []string
		for _, object := range state.Objects(Secrets{}) {
			if object.GetKind() == generated.GetKind() && object.GetName() == generated.GetName() {
				owners = append(owners, object.GetLabels()["own"])
			}
		}
		if len(owners) != 1 || owners[0] != "yes" {
			t.Errorf("%s: the objects of its name have the labels %q", manifest, owners)
		}
	}
}

func TestWorkersCanJoinThroughTheFilesOwnHeadService(t *testing.T) {
	for spec, want := range map[string]string{
		"{ports: [{port: 9}]}":                      "ports [9 6379], 2 labels",
		"{clusterIP: None}":                         "ports [], 2 labels",
		"{type: NodePort, ports: [{port: 6379}]}":   "ports [6379], 2 labels",
		"{selector: {ray-node-type: head}}":         "ports [6379], 3 labels",
		"{selector: {app: other}}":                  "the head has no such label",
		"{type: LoadBalancer, ports: [{port: 80}]}": "so it needs port 6379",
	} {
		block := "services: [{metadata: {name: train-head}, spec: " + spec + "}]"
		state, problems := Builder{Cluster: "train", Namespace: "ml"}.build(specWithHead(block))
		service := state.ownHeadService()
		var ports []int32
		for _, port := range service.Spec.Ports {
			ports = append(ports, port.Port)
		}
		got := fmt.Sprintf("ports %v, %d labels", ports, len(service.Spec.Selector))
		if len(problems) > 0 {
			got = problems[0].Message
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}
