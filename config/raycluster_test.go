package config_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
)

// manifest is a RayCluster named k. Each field holds further keys for one of its maps, or further documents.
type manifest struct{ metadata, spec, head, container, group, after string }

func (m manifest) String() string {
	return fmt.Sprintf(`kind: RayCluster
metadata: {name: k, %s}
spec: {
  headGroupSpec: {
    template: {spec: {containers: [{name: ray, image: ray, %s}]}},
    %s},
  workerGroupSpecs: [{groupName: g, template: {spec: {containers: [{name: ray, image: ray}]}},
    %s}],
  %s}
%s`, m.metadata, m.container, m.head, m.group, m.spec, m.after)
}

func TestWhatProtectsOrLimitsARayClusterIsRefusedUnlessItIsHonoured(t *testing.T) {
	for want, m := range map[string]manifest{
		"9:16: spec.tlsOptions.enabled: expected true": {spec: "tlsOptions: {enabled: on-demand}"},
		"spec.tlsOptions: expected a map":              {spec: "tlsOptions: true"},
		"spec.tlsOptions.secret: unknown key":          {spec: "tlsOptions: {secret: s}"},
		"spec.networkPolicy.mode: unknown value":       {spec: "networkPolicy: {mode: Deny}"},
		"networkPolicy.head.ingress: unknown key":      {spec: "networkPolicy: {head: {ingress: []}}"},
		"needs the groupName of one":                   {spec: "networkPolicy: {workerGroups: [{groupName: h}]}"},
		"spec.suspend: is not supported":               {spec: `suspend: "true"`},
		"spec.authOptions: expected a map":             {spec: "authOptions: token"},
		"spec.authOptions.mode: unknown value":         {spec: "authOptions: {mode: Token}"},
		"spec.newGuard: unknown key; it may protect":   {spec: "newGuard: {}"},
		"did you mean Conservative?": {
			spec: "autoscalerOptions: {upscalingMode: conservative}",
		},
		"spec.headGroupSpec.authOptions: unknown key":          {head: "authOptions: {}"},
		"10:1: authOptions: belongs under spec":                {after: "authOptions: {}"},
		"rayStartParams.dashboard-host: is not supported":      {head: "rayStartParams: {dashboard-host: $HOST}"},
		"8:5: spec.workerGroupSpecs.0.suspend: expected true":  {group: "suspend: maybe"},
		"containers.0.args: is not supported: podscale starts": {container: "args: [RAY_AUTH_MODE=token ray start]"},
		"11:1: kind: podscale does not make this LocalQueue":   {after: "---\nkind: LocalQueue"},
		"did you mean NetworkPolicy?":                          {after: "---\nkind: networkpolicy"},
		"does not make this NetworkPolicy": {
			after: "---\n{apiVersion: projectcalico.org/v3, kind: NetworkPolicy}",
		},
		"does not make this Namespace": {
			after: "---\n{kind: Namespace, metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}",
		},
		"says that this command starts Ray": {
			metadata: `annotations: {ray.io/overwrite-container-cmd: "True"}`, container: "command: [/start.sh]",
		},
	} {
		_, err := config.Parse("c.yaml", []byte(m.String()), config.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", m, err, want)
		}
	}
}

func TestWhatIsOnlyNowRefusedDoesNotStopARunningCluster(t *testing.T) {
	for _, m := range []manifest{
		{spec: "newGuard: {}"},
		{metadata: "labels: {kueue.x-k8s.io/max-exec-time-seconds: '9'}"},
		{after: "---\nkind: LocalQueue"},
		{container: "args: [ray start --head --block]"},
		{container: "args: [ray start --head --dashboard-host=0.0.0.0 --include-dashboard=off]"},
		{container: "args: [ray start --head --dashboard-host=0.0.0.0 --num-cpus=0]"},
		{head: "rayStartParams: {num-cpus: $CPUS}"},
	} {
		if _, err := config.Parse("c.yaml", []byte(m.String()), config.Options{}); err == nil {
			t.Errorf("%s\nis not refused", m)
		}
		if _, err := config.Parse("c.yaml", []byte(m.String()), config.Options{Stored: true}); err != nil {
			t.Errorf("%s\nis refused as a stored file: %v", m, err)
		}
	}
}

func TestAPolicyThatFollowsARenamedClusterGetsANameOfItsOwn(t *testing.T) {
	const file = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: a}
spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec: {podSelector: {matchLabels: {ray.io/cluster: a}}}
`
	for name, renamed := range map[string]bool{"a": false, "b": true} {
		cluster, err := config.Parse("c.yaml", []byte(file), config.Options{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(cluster.Provider), "closed-"+name) != renamed {
			t.Errorf("as %s, the provider block is\n%s", name, cluster.Provider)
		}
	}
}

func TestAFieldThatAsksForNothingGetsNoMessage(t *testing.T) {
	m := manifest{
		spec: "suspend: false, tlsOptions: {enabled: false}, networkPolicy: null, " +
			"managedBy: ray.io/kuberay-operator, authOptions: {mode: disabled, enableK8sTokenAuth: false}",
		head: "enableIngress: false",
	}
	if warnings := parse(t, "c.yaml", m.String()).Warnings; len(warnings) != 1 || warnings[0].Key != "kind" {
		t.Errorf("got %v", warnings)
	}
}

func TestAWarningSaysWhatARayClusterLoses(t *testing.T) {
	for want, m := range map[string]manifest{
		"the head's state is not stored": {spec: "gcsFaultToleranceOptions: {redisAddress: $(R)}"},
		"pods are scheduled one by one":  {metadata: `labels: {ray.io/gang-scheduling-enabled: "true"}`},
		"its entry point does not run":   {metadata: `annotations: {ray.io/overwrite-container-cmd: "true"}`},
		"a mesh with strict mTLS":        {group: "rayStartParams: {node-ip-address: $(hostname).mesh}"},
		"write $DIR":                     {container: "command: [cd $(DIR)], env: [{name: DIR}]"},
	} {
		if got := fmt.Sprint(parse(t, "c.yaml", m.String()).Warnings); !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

func TestARayClustersFieldsAreTranslated(t *testing.T) {
	const selecting = `---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p},
 spec: {podSelector: {matchExpressions: [{key: ray.io/cluster, operator: In, values: [k, third]}]}}}`
	const ownSecret = "---\n{kind: Secret, metadata: {name: k}, data: {auth_token: eA==}}"
	const ownService = "---\n{kind: Service, metadata: {name: k-head-svc}, spec: {ports: [{port: 1}]}}"
	for _, c := range []struct {
		manifest
		name, want string
		times      int
	}{
		{manifest{spec: "authOptions: {}"}, "", "name: RAY_AUTH_MODE value: token", 2},
		{manifest{spec: "authOptions: {mode: disabled}"}, "", "RAY_AUTH", 0},
		{manifest{spec: "authOptions: {}", container: "env: [{name: RAY_AUTH_MODE, value: x}]"}, "", "value: x", 0},
		{manifest{spec: "authOptions: {secretName: s}"}, "", "secretKeyRef: name: s key: auth_token", 2},
		{
			manifest{spec: "authOptions: {}", after: ownSecret},
			"", "secretKeyRef: name: k key: auth_token", 2,
		},
		{manifest{group: "priority: 3"}, "", "priority: 3", 1},
		{manifest{container: "command: [cd /tmp]"}, "", "setup_shell: shared", 1},
		{manifest{head: "headService: {metadata: {name: mine}}"}, "", "name: RAY_IP value: mine", 1},
		{manifest{after: selecting}, "other", "values: [other, third]", 1},
		{manifest{after: ownService}, "", "name: k-head-svc", 1},
		{manifest{}, "other", "ray.io/cluster: other", 3},
	} {
		out, err := config.Parse("c.yaml", []byte(c.String()), config.Options{Name: c.name})
		if err != nil {
			t.Fatal(err)
		}
		text, _ := out.Converted()
		if got := strings.Count(strings.Join(strings.Fields(string(text)), " "), c.want); got != c.times {
			t.Errorf("%q is %d times, and not %d, in:\n%s", c.want, got, c.times, text)
		}
	}
}

func TestADaskClustersOwnServiceStandsInForTheSchedulers(t *testing.T) {
	text := converted(t, "d.yaml", `{kind: DaskCluster, metadata: {name: d}, spec: {
  worker: {spec: {containers: [{name: w, image: dask}]}},
  scheduler: {spec: {containers: [{name: s, image: dask}]}, service: {ports: [{port: 8786}]}}}}
---
{kind: Service, metadata: {name: d-scheduler}, spec: {ports: [{port: 1234}]}}`)
	if strings.Count(text, "name: d-scheduler\n") != 1 || !strings.Contains(text, "port: 1234") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAMistakeInATranslatedKeyIsReportedAtTheUsersOwn(t *testing.T) {
	const group = "c.yaml:8:%d: spec.workerGroupSpecs.0.%s: "
	for _, c := range []struct {
		text, want string
		// path is the key in podscale's format at which a later check finds a mistake, if parsing finds none.
		path string
	}{
		{manifest{group: "numOfHosts: 1.5"}.String(), fmt.Sprintf(group, 5, "numOfHosts"), ""},
		{manifest{group: "minReplicas: 1, replicas: 1.5"}.String(), fmt.Sprintf(group, 21, "replicas"), ""},
		{manifest{group: "priority: high"}.String(), fmt.Sprintf(group, 15, "priority"), ""},
		{manifest{group: "resources: {cpu: -1}"}.String(), fmt.Sprintf(group, 17, "resources.cpu"), ""},
		{manifest{group: "rayStartParams: {memory: -1}"}.String(), fmt.Sprintf(group, 22, "rayStartParams.memory"), ""},
		{
			manifest{group: "rayStartParams: {num-cpus: 1}"}.String(),
			fmt.Sprintf(group, 22, "rayStartParams.num-cpus"),
			"available_node_types.g.resources.CPU",
		},
		{manifest{}.String(), "c.yaml:7:23: spec.workerGroupSpecs.0.groupName: ", "available_node_types.g.hosts"},
		{
			manifest{head: "headService: {spec: {}}"}.String(),
			"c.yaml:6:19: spec.headGroupSpec.headService.spec.type: ",
			"provider.services.0.spec.type",
		},
		{
			manifest{after: "---\nkind: Service"}.String(), "c.yaml:11:1: metadata.name: ",
			"provider.manifests.0.metadata.name",
		},
		{
			"cluster_name: c\nworker_start_ray_commands: [ray start --num-cpus=1]",
			"c.yaml:2:1: worker_start_ray_commands: ", "available_node_types.worker.resources.CPU",
		},
	} {
		cluster, err := config.Parse("c.yaml", []byte(c.text), config.Options{})
		if c.path != "" {
			err = cmp.Or(err, error(config.Problems{cluster.Problem(strings.Split(c.path, "."), "wrong")}))
		}
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s\ngot  %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestNothingIsRefusedOrAddedForAnObjectThatKubeRayRuns(t *testing.T) {
	file := parse(t, "c.yaml", "{cluster_name: c, provider: {object: {kind: RayCluster}}}")
	live := manifest{spec: "authOptions: {}, tlsOptions: {enabled: true}, networkPolicy: {}, newGuard: 1"}
	cluster, err := file.WithTypesOf([]byte(live.String()))
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := cluster.Converted(); len(cluster.NodeTypes) != 2 || strings.Contains(string(text), "RAY_") {
		t.Errorf("got:\n%s", text)
	}
}
