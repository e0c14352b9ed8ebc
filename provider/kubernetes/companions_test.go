package kubernetes_test

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const redisExtras = ", rules: [{resources: [configmaps], verbs: [get]}], expose: {ingress: {host: r.example.org}}"

const training = `
volumes:
  shared: {nfs: {server: nfs.example.org, path: /x}, size: 5Gi, mount_path: /shared}
companions:
  redis: {preset: redis, cpu: 0.5` + redisExtras + `}
  board: {preset: tensorboard, logs: shared}
  db: {address: "db.example.org:5432"}
expose_dashboard: {ingress: {}}
manifests:
  - {kind: Secret, metadata: {name: key}, stringData: {a: b}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget},
     spec: {minAvailable: 0, selector: {matchLabels: {a: b}}}}
  - {apiVersion: v1, kind: LimitRange, metadata: {name: limits},
     spec: {limits: [{type: Container, defaultRequest: {cpu: 0.01}}]}}
`

// specWith is specOf with a head that needs no ServiceAccount.
func specWith(settings string) provider.Spec {
	spec := specOf(settings)
	spec.Templates[0].Config = []byte(running)
	return spec
}

func (r *rig) conditions(settings string) string {
	r.t.Helper()
	states, err := r.Companions(r.t.Context(), []byte(settings))
	must(r.t, err)
	var lines []string
	for _, s := range states {
		line := fmt.Sprintf("%s %d/%d %s %s%s", s.Name, s.Ready, s.Wanted, s.Condition, s.Address, s.Message)
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, ", ")
}

func (r *rig) awaitConditions(settings, words string) {
	r.t.Helper()
	sandbox.Eventually(r.t, func() error {
		got := r.conditions(settings)
		return sandbox.Unless(strings.Contains(got, words), "the companions are: %s", got)
	})
}

func (r *rig) awaitBound(claim string) {
	r.t.Helper()
	r.kubectl("wait", "--for=jsonpath={.status.phase}=Bound", "--timeout=2m", "pvc/"+claim)
}

func (r *rig) teardown(options provider.TeardownOptions) {
	r.t.Helper()
	_, err := r.Teardown(r.t.Context(), options)
	must(r.t, err)
}

func (r *rig) restore(spec provider.Spec) string {
	r.t.Helper()
	changes, err := r.Restore(r.t.Context(), spec)
	must(r.t, err)
	return fmt.Sprint(changes)
}

func (r *rig) volumes() string {
	return r.kubectl("get", "pv", "-l", "podscale.io/namespace="+r.namespace,
		"-o", "jsonpath={range .items[*]}{.status.phase} {.spec.nfs.path} {.spec.claimRef.name}{end}")
}

func TestCompanionsFollowTheFile(t *testing.T) {
	r := newRig(t)
	bootstrap(t, r, specWith(training))
	r.awaitConditions(training,
		"board 1/1 ready train-board:6006, db 0/0 external db.example.org:5432, redis 1/1 ready train-redis:6379")
	writes := r.proxy.Count(anyWrite)
	equal(t, "the second time", bootstrap(t, r, specWith(training)), "")
	equal(t, "restoring", r.restore(specWith(training)), "[]")
	equal(t, "writes", r.proxy.Count(anyWrite), writes)
	ownerless := r.kubectl("get", "deploy,svc,ing,sa,role,rolebinding,secret,pdb,pvc", "-l", provider.TagCluster,
		"-o", `go-template={{range .items}}{{if not .metadata.ownerReferences}}{{.metadata.name}}{{end}}{{end}}`)
	equal(t, "what has no owner", ownerless, "podscale-train-volume-shared")

	withCache := strings.Replace(training, "  db:", "  cache: {address: cache}\n  db:", 1)
	equal(t, "with one more", bootstrap(t, r, specWith(withCache)), "")
	edited := strings.NewReplacer(
		redisExtras, "",
		"  board: {preset: tensorboard, logs: shared}\n", "",
		"name: budget", "name: other",
		"  shared: {", "  # ",
	).Replace(training)
	equal(t, "after an edit", bootstrap(t, r, specWith(edited)),
		"PodDisruptionBudget/other created, Deployment/train-redis changed, PodDisruptionBudget/budget deleted, "+
			"Deployment/train-board deleted, Ingress/train-redis deleted, Service/train-board deleted, "+
			"RoleBinding/train-redis deleted, Role/train-redis deleted, ServiceAccount/train-redis deleted")
	r.awaitConditions(edited, "redis 1/1 ready")
	r.teardown(provider.TeardownOptions{})
	equal(t, "what is left", fmt.Sprint(r.box.Owned(t, r.namespace), r.kubectl("get", "pdb,limits", "-o", "name")),
		"[persistentvolumeclaim/podscale-train-volume-shared]")
}

func TestDriftIsUndoneButNeverByAnEarlierSpec(t *testing.T) {
	r := newRig(t)
	spec := specWith(training)
	bootstrap(t, r, spec)
	r.kubectl("delete", "service", "train-redis")
	r.kubectl("set", "image", "deployment/train-board", "main=other")
	r.kubectl("patch", "pdb", "budget", "--type=merge", "-p", `{"spec": {"minAvailable": 2}}`)
	equal(t, "restoring", r.restore(spec),
		"[{PodDisruptionBudget budget changed} {Deployment train-board changed} {Service train-redis created}]")
	equal(t, "again", r.restore(spec), "[]")

	bootstrap(t, r, specWith(strings.Replace(training, "board:", "renamed:", 1)))
	equal(t, "restoring the earlier spec", r.restore(spec), "[]")

	requests := r.proxy.Count("")
	equal(t, "a cluster with nothing beside its nodes", r.restore(specWith("{}"))+r.conditions("{}"), "[]")
	equal(t, "its requests", r.proxy.Count(""), requests)
}

func TestAnNFSVolumeIsBoundToItsOwnClaimAndOutlivesTheCluster(t *testing.T) {
	r := newRig(t)
	twin := new(*r)
	twin.namespace = r.box.Namespace(t)
	twin.Provider = twin.open(provider.Config{})
	const settings = "volumes: {shared: {nfs: {server: nfs.example.org, path: /x}}}"
	const claim = "podscale-train-volume-shared"
	bootstrap(t, r, specWith(settings))
	bootstrap(t, twin, specWith(strings.Replace(settings, "/x", "/twin", 1)))
	r.awaitBound(claim)
	twin.awaitBound(claim)
	equal(t, "the volume", r.volumes(), "Bound /x "+claim)

	_, err := r.Bootstrap(t.Context(), specWith(strings.Replace(settings, "/x", "/y", 1)), provider.BootstrapOptions{})
	fails(t, err, provider.ErrInvalid, "stored data is never replaced")
	r.teardown(provider.TeardownOptions{})
	if changes := bootstrap(t, r, specWith(settings)); strings.Contains(changes, "PersistentVolume") {
		t.Errorf("the next bootstrap did not find the data: %s", changes)
	}

	r.kubectl("delete", "pvc", claim)
	sandbox.Eventually(t, func() error {
		return sandbox.Unless(strings.HasPrefix(r.volumes(), "Released"), "it is not released")
	})
	bootstrap(t, r, specWith(settings))
	r.awaitBound(claim)

	r.teardown(provider.TeardownOptions{Volumes: true})
	equal(t, "what is left", fmt.Sprint(r.box.Owned(t, r.namespace), r.volumes()), "[]")
	equal(t, "the twin's volume", twin.volumes(), "Bound /twin "+claim)
}

func TestTensorBoardPrefersTheMachineThatHoldsAClaimAndLeavesTheClaimAlone(t *testing.T) {
	r := newRig(t)
	r.box.Kubectl(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: theirs},
		spec: {volumeName: `+r.namespace+`, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		"create", "-n", r.namespace, "-f", "-")
	const settings = "{volumes: {v: {claim: theirs}}, " +
		"companions: {board: {preset: tensorboard, logs: {a: pvc://theirs/a, b: pvc://absent}}}}"
	bootstrap(t, r, specWith(settings))
	r.awaitConditions(settings, `persistentvolumeclaim "absent" not found`)

	r.box.Kubectl(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: `+r.namespace+`},
		spec: {claimRef: {namespace: `+r.namespace+`, name: theirs}, capacity: {storage: 1Gi},
		accessModes: [ReadWriteOnce], hostPath: {path: /x}}}`,
		"create", "-f", "-")
	r.awaitBound("theirs")
	const holding = `{spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: theirs}}], ` +
		`containers: [{image: x}]}}`
	id := r.create(1, holding)[0].ID
	holder := r.awaitNode(id, func(n provider.Node) bool { return n.Ready })
	equal(t, "with a holder", bootstrap(t, r, specWith(settings)), "Deployment/train-board changed")
	preferred := r.query("deployment/train-board", "{..preference.matchFields[0].values[0]}")
	equal(t, "the machine", preferred, holder.Machine)
	r.kubectl("delete", "pod", id)
	equal(t, "without it", bootstrap(t, r, specWith(settings))+r.restore(specWith(settings)), "[]")

	const reader = "companions: {reader: {preset: tensorboard, logs: pvc://theirs}}"
	bootstrap(t, r, specWith(reader))
	r.awaitConditions(reader, "reader 1/1 ready")
	r.awaitNode(r.create(1, holding)[0].ID, func(n provider.Node) bool { return n.Ready })
	equal(t, "one that runs already", bootstrap(t, r, specWith(reader)), "")

	r.teardown(provider.TeardownOptions{Volumes: true})
	r.kubectl("get", "pvc/theirs", "pv/"+r.namespace)
}

func TestAJobRunsAgainOnlyWhenItsWorkChanges(t *testing.T) {
	r := newRig(t)
	const job = "companions: {once: {kind: Job, ttl_seconds: 0, " +
		"pod: {spec: {schedulerName: nobody, containers: [{image: a}]}}}}"
	bootstrap(t, r, specWith(job))
	withDatabase := strings.Replace(job, "{once:", "{db: {address: db}, once:", 1)
	equal(t, "with a new address in its variables", bootstrap(t, r, specWith(withDatabase)), "")
	uid := r.query("job/train-once", "{.metadata.uid}")
	moreRetries := strings.Replace(job, "kind: Job", "kind: Job, retries: 9", 1)
	equal(t, "with more retries", bootstrap(t, r, specWith(moreRetries)), "Job/train-once changed")
	equal(t, "the job", r.query("job/train-once", "{.metadata.uid} {.spec.backoffLimit}"), uid+" 9")

	sandbox.Eventually(t, func() error { return sandbox.Unless(r.pods() == 1, "it has no pod") })
	r.box.SetStatus(t, r.namespace, r.box.LivePods(t, r.namespace, "")[0].Name, `{"phase": "Succeeded"}`)
	r.awaitConditions(job, "once 0/0 expired")
	equal(t, "once it has expired", bootstrap(t, r, specWith(job))+r.restore(specWith(job)), "[]")

	other := strings.NewReplacer("ttl_seconds: 0, ", "", "image: a", "image: b").Replace(job)
	equal(t, "with another image", bootstrap(t, r, specWith(other)), "Job/train-once created")
	tooParallel := strings.Replace(other, "kind: Job", "kind: Job, completions: 2, replicas: 999999", 1)
	_, err := r.Bootstrap(t.Context(), specWith(tooParallel), provider.BootstrapOptions{})
	fails(t, err, provider.ErrInvalid, "parallelism")
	other = strings.Replace(other, "image: b", "image: c", 1)
	allow := r.proxy.Inject(`^(DRYRUN|PATCH) .*/jobs`, sandbox.Always, sandbox.Answer(400, "a webhook says no"))
	_, err = r.Bootstrap(t.Context(), specWith(other), provider.BootstrapOptions{})
	fails(t, err, provider.ErrInvalid, "a webhook says no")
	equal(t, "the jobs after a refusal", r.kubectl("get", "jobs", "-o", "name"), "job.batch/train-once")
	allow()
	equal(t, "and a third", bootstrap(t, r, specWith(other)), "Job/train-once changed")
	r.restore(specWith(other))
	r.kubectl("delete", "job", "train-once")
	equal(t, "after it was deleted unfinished", r.restore(specWith(other)), "[{Job train-once created}]")
}

func TestManifestsKeepTheirJobsReplicasAndData(t *testing.T) {
	r := newRig(t)
	const manifests = `
companions: {pool: {image: x}}
manifests:
  - {apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
     spec: {backoffLimit: 1, template: {spec: {restartPolicy: Never, containers: [{name: a, image: x}]}}}}
  - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h},
     spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: train-pool}}}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {a: b}},
     template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: x}]}},
     volumeClaimTemplates: [{metadata: {name: data},
       spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
`
	bootstrap(t, r, specWith(manifests))
	r.awaitConditions(manifests, "unbound immediate PersistentVolumeClaims")
	uid := r.query("job/migrate", "{.metadata.uid}")
	r.kubectl("scale", "deployment", "train-pool", "--replicas=3")
	moreRetries := strings.Replace(manifests, "backoffLimit: 1", "backoffLimit: 2", 1)
	equal(t, "with more retries", bootstrap(t, r, specWith(moreRetries)), "Job/migrate changed")
	equal(t, "the job", r.query("job/migrate", "{.metadata.uid}"), uid)

	_, err := r.Bootstrap(t.Context(), specWith("volumes: {v: {claim: data-db-0}}"), provider.BootstrapOptions{})
	fails(t, err, provider.ErrInvalid, "`down --volumes` would delete it")
	// An operator may copy its parent object's labels to the claims that it creates.
	r.kubectl("label", "pvc", "data-db-0", "--overwrite", "podscale.io/component=file")
	r.teardown(provider.TeardownOptions{})
	equal(t, "what is left", r.owned(), "[persistentvolumeclaim/data-db-0]")
}

func TestAQuotaThatHoldsUpCompanionsIsNamed(t *testing.T) {
	r := newRig(t)
	r.box.Quota(t, r.namespace, "pods=0")
	for _, settings := range []string{"companions: {a: {image: x}}", "companions: {b: {image: x, kind: Job}}"} {
		bootstrap(t, r, specWith(settings))
		r.awaitConditions(settings, "exceeded quota")
		r.awaitConditions(settings, "0/1 failing")
	}
}

func TestAVirtualServiceNeedsIstiosCRDAndIsAcceptedByIt(t *testing.T) {
	r := newRig(t)
	spec := specWith("companions: {board: {image: x, ports: [6006], " +
		"expose: {istio: {gateway: kubeflow/gateway, prefix: /board/, timeout: 5m}}}}")
	_, err := r.Bootstrap(t.Context(), spec, provider.BootstrapOptions{})
	fails(t, err, provider.ErrNotFound, "Istio's CRD for VirtualService")
	equal(t, "writes", r.proxy.Count(anyWrite), 0)

	r.box.IstioCRDs(t)
	bootstrap(t, r, spec)
	equal(t, "the route", r.query("virtualservice/train-board", "{.spec}"),
		`{"gateways":["kubeflow/gateway"],"hosts":["*"],"http":[`+
			`{"match":[{"uri":{"prefix":"/board/"}}],"rewrite":{"uri":"/"},`+
			`"route":[{"destination":{"host":"train-board","port":{"number":6006}}}],"timeout":"300s"}]}`)
	writes := r.proxy.Count(anyWrite)
	equal(t, "the second time", fmt.Sprint(bootstrap(t, r, spec), r.proxy.Count(anyWrite)), fmt.Sprint(writes))
	r.teardown(provider.TeardownOptions{})
	equal(t, "what is left", r.kubectl("get", "virtualservices", "-o", "name"), "")
}

func TestAClusterScopedObjectIsDeletedOnlyByItsOwnCluster(t *testing.T) {
	r := newRig(t)
	spec := specWith("manifests: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, " +
		"metadata: {name: " + r.namespace + "}, value: 7}]")
	spec.Templates[0].Config = []byte("{spec: {priorityClassName: " + r.namespace + ", containers: [{image: x}]}}")
	bootstrap(t, r, spec)
	twin := r.open(provider.Config{Namespace: r.box.Namespace(t)})
	if got := bootstrap(t, twin, spec); !strings.Contains(got, "PriorityClass/"+r.namespace+" foreign") {
		t.Errorf("a cluster of the same name elsewhere: %s", got)
	}
	_, err := twin.Teardown(t.Context(), provider.TeardownOptions{})
	must(t, err)
	r.kubectl("get", "priorityclass", r.namespace)
	r.teardown(provider.TeardownOptions{})
	equal(t, "what is left", r.kubectl("get", "priorityclass", r.namespace, "--ignore-not-found"), "")
}

func TestDoctorsRoleIsEnoughForCompanions(t *testing.T) {
	r := newRig(t)
	getPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}
	r.Provider = r.open(provider.Config{Kubeconfig: r.box.User(t, r.namespace, getPods)})
	diagnosis, err := r.Diagnose(t.Context(), specWith(training))
	must(t, err)
	own, clusterWide, _ := strings.Cut(diagnosis.Remedy, "---\n")
	if !strings.Contains(clusterWide, "kind: ClusterRole") || !strings.Contains(clusterWide, "persistentvolumes") {
		t.Errorf("no ClusterRole for the volume in:\n%s", diagnosis.Remedy)
	}
	var role rbacv1.Role
	must(t, yaml.Unmarshal([]byte(own), &role))
	r.Provider = r.open(provider.Config{Kubeconfig: r.box.User(t, r.namespace, role.Rules...)})
	settings := strings.Replace(training, "nfs: {server: nfs.example.org, path: /x}", "storage_class: fast", 1)
	bootstrap(t, r, specWith(settings))
	r.awaitConditions(settings, "redis 1/1 ready")
	r.teardown(provider.TeardownOptions{Volumes: true})
	equal(t, "what is left", r.owned(), "[]")
}
