package podshape

import (
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestTheMetricsPortIsFixedAndNamedUnlessItMayBeTaken(t *testing.T) {
	const found = `{.spec.containers[0].env[?(@.name=="PODSCALE_METRICS_PORT")].value}/` +
		`{.spec.containers[0].ports[?(@.name=="metrics")].containerPort}`
	main := func(keys string) string { return "containers: [{name: main, image: x, " + keys + "}]" }
	for spec, want := range map[string]string{
		main(""):                         "8080/8080",
		main("") + ", hostNetwork: true": "/",
		main("env: [{name: PODSCALE_METRICS_PORT, value: '9000'}]"):   "9000/9000",
		main("env: [{name: PODSCALE_METRICS_PORT, value: '0'}]"):      "0/",
		main("ports: [{name: metrics, containerPort: 8080}]"):         "8080/8080",
		main("ports: [{name: metrics, containerPort: 9090}]"):         "8080/9090",
		main("ports: [{name: web, containerPort: 8080}]"):             "/",
		main("}, {name: s, image: x, ports: [{containerPort: 8080}]"): "/",
	} {
		template := provider.Template{Config: []byte("spec: {" + spec + "}")}
		template.Process.MetricsPort = 8080
		if got := lookUp(t, build(t, "", template).Pod, found); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
