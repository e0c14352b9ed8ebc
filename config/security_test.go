package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
)

const oneHead = "cluster_name: c\nhead_node_type: h\navailable_node_types: {h: {node_config: {image: i}}}\n"

func TestATokenMeansTLSForDask(t *testing.T) {
	for framework, want := range map[string]config.Security{"ray": {Token: true}, "dask": {TLS: true}} {
		text := oneHead + "framework: " + framework + "\nsecurity: {token: yes, network_policy: no}"
		if got := parse(t, "c.yaml", text).Security; got != want {
			t.Errorf("%s: got %+v, want %+v", framework, got, want)
		}
	}
}

func TestAMistakeInSecurityFaultToleranceOrServeIsRefused(t *testing.T) {
	const redis, app = "head_fault_tolerance: {redis: ", "serve: {applications: [{import_path: 'a:b'}"
	const second = app + ", {name: b, import_path: 'c:d', "
	for keys, want := range map[string]string{
		"security: true":                                "4:11: security: expected a map",
		"security: {tokn: true}":                        "did you mean token?",
		"security: {tls: }":                             "security.tls: has no value",
		"security: {network_policy: strict}":            "expected true, false, or a map",
		"security: {network_policy: {open_ports: [0]}}": "0 is not a port",
		"security: {tls: true}\nframework: none":        "security.tls: needs Ray or Dask",
		"head_fault_tolerance:":                         "needs the name of a companion",
		redis + "r}\nframework: dask":                   "is for framework ray",
		redis + "{address: r}}":                         "expected HOST:PORT",
		redis + "{address: 'redis://:hush@r:1'}}":       "must have no user or password",
		redis + "{address: 'r:1', password_key: k}}":    "needs a password_secret",
		"serve:":                                       "needs a list with at least one application",
		"serve: {applications: [{name: a}]}":           "needs an import_path",
		app + ", {import_path: 'c:d'}]}":               `another application is named "default"`,
		app + "], http_options: {host: 127.0.0.1}}":    "the Service cannot reach a proxy",
		app + ", {name: b, import_path: 'c:d'}]}":      `another application has the route "/"`,
		app + ", {name: b, import_path: greeter}]}":    "needs an import_path",
		second + "route_prefix: hello}]}":              "must begin with /",
		second + "runtime_env: {working_dir: .}}]}":    "only a URL",
		second + "deployments: [{num_replicas: x}]}]}": "expected a number, or auto",
		redis + "'r.data:6379'}":                       "write {address: HOST:PORT}",
		"security: {token: hush}":                      "expected true or false; podscale makes the token",
		app + "], proxy_location: Disabled}":           "nothing could answer",
		app + "]}\nframework: dask":                    "serve: is for framework ray",
	} {
		_, err := config.Parse("c.yaml", []byte(oneHead+keys), config.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s\ngot  %v\nwant %s", keys, err, want)
		}
	}
}

func TestARayClustersProtectionIsTranslated(t *testing.T) {
	cluster := parse(t, "c.yaml", manifest{spec: `tlsOptions: {enabled: true},
  gcsFaultToleranceOptions: {redisAddress: r, redisPassword: {valueFrom: {secretKeyRef: {name: s, key: k}}}},
  networkPolicy: {head: {ingressRules: [{ports: [{port: 8265}]}]}, worker: {egressRules: [{ports: [{port: 53}]}]}}`,
	}.String())
	if !cluster.Security.TLS || cluster.Security.NetworkPolicy == nil ||
		*cluster.Redis != (config.Redis{Address: "r:6379"}) {
		t.Errorf("got %+v and %+v", cluster.Security, cluster.Redis)
	}
	for _, want := range []string{"k-egress", "k-head-ingress", "8265", "k-workers-egress", "REDIS_PASSWORD"} {
		if !strings.Contains(string(cluster.Provider), want) {
			t.Errorf("%s is not in\n%s", want, cluster.Provider)
		}
	}
	onlyEgress := parse(t, "c.yaml", manifest{spec: "networkPolicy: {mode: DenyAllEgress}"}.String())
	if onlyEgress.Security.NetworkPolicy != nil || !strings.Contains(string(onlyEgress.Provider), "k-egress") {
		t.Errorf("DenyAllEgress gave %+v and\n%s", onlyEgress.Security, onlyEgress.Provider)
	}
}

func TestOnlyTheDeploymentOfTheHeadsRedisIsMade(t *testing.T) {
	cluster := parse(t, "c.yaml", manifest{spec: "gcsFaultToleranceOptions: {redisAddress: r.ml.svc}", after: `---
{apiVersion: v1, kind: Service, metadata: {name: r}, spec: {selector: {app: r}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: wanted}, spec: {template: {metadata: {labels: {app: r}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: other}, spec: {template: {metadata: {labels: {app: o}}}}}`,
	}.String())
	if text := string(cluster.Provider); !strings.Contains(text, "wanted") || strings.Contains(text, "other") {
		t.Errorf("the provider block is\n%s", text)
	}
}

func TestARayServiceBecomesAClusterThatServes(t *testing.T) {
	cluster := parse(t, "c.yaml", `kind: RayService
metadata: {name: k}
spec:
  excludeHeadPodFromServeSvc: true
  serveService: {metadata: {name: front}, spec: {type: LoadBalancer}}
  serveConfigV2: "{applications: [{name: a, import_path: 'm:app'}], grpc_options: {grpc_servicer_functions: [f]}}"
  rayClusterConfig: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}`)
	serve := cluster.Serve
	if !reflect.DeepEqual(serve.Applications, []string{"a"}) || serve.HTTPPort != 8000 || serve.GRPCPort != 9000 {
		t.Errorf("got %+v", serve)
	}
	for _, want := range []string{"front", "LoadBalancer", "podscale-serves", "k-serve"} {
		if !strings.Contains(string(cluster.Provider), want) {
			t.Errorf("%s is not in\n%s", want, cluster.Provider)
		}
	}
}
