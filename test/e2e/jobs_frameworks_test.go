package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/test/sandbox"
)

// This file has the jobs on real Ray and real Dask.

func zipOf(t *testing.T, pairs ...string) string {
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	for pair := range slices.Chunk(pairs, 2) {
		file, err := out.Create(pair[0])
		must(t, err)
		_, _ = file.Write([]byte(pair[1]))
	}
	must(t, out.Close())
	return packed.String()
}

const wheelName = "extra-1-py3-none-any.whl"

// wheel returns a package named extra.
func wheel(t *testing.T) string {
	return zipOf(t, "extra.py", "WORD = 'installed'\n",
		"extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n",
		"extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"extra-1.dist-info/RECORD", "")
}

// helper is a module of the work folder, which tells what the process that runs it has.
const helper = `import os, socket
def describe():
    import importlib.util
    extra = __import__("extra").WORD if importlib.util.find_spec("extra") else "bare"
    return " ".join([socket.gethostname(), open("data.txt").read(), os.environ.get("WORD", "unset"), extra])
`

// killJustAfterTheStart runs a job with no rights but those that doctor names, and kills the command as soon as the job
// has been handed over. It returns once nothing is left but the result, having run no podscale meanwhile.
func (u *user) killJustAfterTheStart(file string, args ...string) {
	run := u.withJobsRole(file).start(append([]string{"run", file, "--job=j"}, args...)...)
	run.await("no longer needs this command")
	sandbox.KillPlugin(run.Process.Pid)
	must(u.t, run.Process.Kill())
	u.awaitOnlyResults()
}

func TestARayJobOutlastsItsClientAndKeepsItsTasksLastWords(t *testing.T) {
	u := onNode(t)
	u.kubectl("label", "namespace", u.namespace, "pod-security.kubernetes.io/enforce=restricted")
	work := u.folder("helper.py", helper, "data.txt", "data", "main.py", `import sys, ray, helper
print("driver:", helper.describe())
ray.init()
@ray.remote
def task(): print("task:", helper.describe())
ray.get(task.remote())
ray.shutdown()
sys.exit(7)`)
	u.killJustAfterTheStart(u.file(rayCluster+restrictedPods),
		"--workdir", work, "--env=WORD=$HOME's", "--", "python", "main.py")
	job := u.checkResult("j", 7, jobs.Exited)
	log := u.run("jobs", "logs", "j")
	contains(t, log, "driver: "+job.Attempts[0].Driver+" data $HOME's bare\n", "task: "+job.Cluster+"-plain-")
	equal(t, "the processes that have the work, in "+log, strings.Count(log, " data $HOME's bare"), 2)
}

func TestADaskJobOutlastsItsClient(t *testing.T) {
	u := onNode(t)
	work := u.folder("helper.py", helper, "data.txt", "data", "wheels/"+wheelName, wheel(t),
		"requirements.txt", "--no-index\r\n./wheels/"+wheelName+" # ours\r\n",
		"main.py", `import sys, distributed, helper
print("driver:", helper.describe())
print("task:", distributed.Client().submit(helper.describe).result())
sys.exit(7)`)
	u.killJustAfterTheStart(example("dask/cluster.yaml"),
		"--workdir", work, "--env=WORD=$HOME's", "--pip", work+"/requirements.txt", "--", "python", "main.py")
	job := u.checkResult("j", 7, jobs.Exited)
	log := u.run("jobs", "logs", "j")
	contains(t, log, "driver: "+job.Attempts[0].Driver, "task: "+job.Cluster+"-small-")
	equal(t, "the processes that have the work, in "+log, strings.Count(log, " data $HOME's installed"), 2)
}

func TestJobsOnOneDaskClusterEachHaveTheirOwnCodeAndTheLossOfTheHeadIsToldApart(t *testing.T) {
	u := onNode(t)
	text := strings.Replace(read(t, example("dask/cluster.yaml")),
		"max_workers: 3", "min_workers: 1\n    max_workers: 1", 1)
	u.run("up", "-d", "--autoscaler-image", autoscalerImage, u.file(text))
	start := func(name, version string, flags ...string) {
		work := u.folder("version.py", "def get(): return "+version, "main.py", `import distributed, version # `+name+`
client = distributed.Client()
print("version", client.submit(version.get, pure=False).result())
distributed.Event("`+name+`").wait()`)
		args := []string{"run", "--on=frames", "-d", "--job", name, "--workdir", work}
		u.run(slices.Concat(args, flags, []string{"--", "python", "main.py"})...)
	}
	finish := func(names ...string) {
		u.python("frames", "import distributed\nclient = distributed.Client('127.0.0.1:8786')\n"+
			"for name in "+encode(t, names)+": distributed.Event(name).set()")
	}
	start("a", "1")
	start("b", "1")
	u.awaitOutput("a", "version 1")
	u.awaitOutput("b", "version 1")
	start("c", "2")
	u.awaitOutput("c", "has another file version.py")
	u.run("jobs", "cancel", "a")
	finish("b")
	u.checkResult("b", 0, jobs.Exited)
	u.awaitOutput("c", "version 2")

	start("again", "2", "--retries=1")
	u.awaitOutput("again", "version 2")
	head := u.pods("podscale.io/role=head")[0]
	u.kubectl("delete", "pod", head, "--grace-period=1")
	equal(t, "the attempts with no retries", len(u.checkResult("c", 1, jobs.HeadLost, head).Attempts), 1)
	u.awaitJob("again", "a second attempt", func(j jobs.Job) bool { return len(j.Attempts) == 2 })
	u.awaitOutput("again", "version 2")
	finish("again")
	equal(t, "the first attempt", u.checkResult("again", 0, jobs.Exited).Attempts[0].Reason, jobs.HeadLost)
	u.downLeavesNothing("frames")
}

// serve starts a web server in the namespace, at https://files:8000. It has pairs of a name and a content. Its
// certificate is in the ConfigMap files, since Ray takes a working_dir only over TLS.
func (u *user) serve(pairs ...string) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("files", nil, nil)
	must(u.t, err)
	u.kubectl("create", "configmap", "files", "--from-literal=ca.crt="+string(certificate))
	script := "mkdir /tmp/www; cd /tmp/www"
	for pair := range slices.Chunk(append(pairs, "../tls.pem", string(certificate)+string(key)), 2) {
		script += fmt.Sprintf("; echo %s | base64 -d >%s", base64.StdEncoding.EncodeToString([]byte(pair[1])), pair[0])
	}
	const server = `import http.server as web, ssl
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("../tls.pem")
server = web.ThreadingHTTPServer(("", 8000), web.SimpleHTTPRequestHandler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()`
	u.kubectl("run", "files", "--image", sandbox.RayImage, "--port=8000", "--expose", "--command", "--",
		"sh", "-c", script+`; exec python -c "$0"`, server)
	u.kubectl("wait", "--for=condition=Ready", "pod/files", "--timeout=5m")
}

const rayJob = `
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: mine}
spec:
  entrypoint: python /code/first.py && python main.py
  entrypointResources: '{"licence": 1}'
  runtimeEnvYAML: |
    working_dir: https://files:8000/work.zip
    pip: ["https://files:8000/` + wheelName + `"]
    env_vars: {WORD: word}
  deletionStrategy:
    deletionRules:
      - {policy: DeleteCluster, condition: {jobStatus: FAILED}}
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "1", resources: '"{\"licence\": 1}"'}
      template:
        spec:
          containers:
            - name: head
              image: rayproject/ray:2.54.0
              resources: {limits: {cpu: 1, memory: 3Gi}, requests: {cpu: 10m, memory: 64Mi}}
              env: [{name: REQUESTS_CA_BUNDLE, value: /tls/ca.crt}, {name: SSL_CERT_FILE, value: /tls/ca.crt}]
              volumeMounts: [{name: code, mountPath: /code}, {name: tls, mountPath: /tls}]
          volumes: [{name: code, configMap: {name: code}}, {name: tls, configMap: {name: files}}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: code}, data: {first.py: "print('from the file')"}}
`

func TestARayJobManifestRunsInItsRuntimeEnvironmentUntilItsHeadIsLost(t *testing.T) {
	u := onNode(t)
	u.kubectl("create", "configmap", "code", "--from-literal=first.py=print('from another')")
	u.serve(wheelName, wheel(t), "work.zip", zipOf(t, "top/helper.py", helper, "top/data.txt", "data", "top/main.py", `
import time, ray, helper
ray.init()
print("driver:", helper.describe())
print("task:", ray.get(ray.remote(helper.describe).remote()))
print("held:", ray.cluster_resources()["licence"] - ray.available_resources()["licence"])
time.sleep(999)`))
	run := u.start("run", u.file(rayJob))
	run.await("no longer needs this command")
	contains(t, run.String(), "up when the job succeeds")
	u.awaitOutput("mine", "held: ")
	log := u.run("jobs", "logs", "mine")
	contains(t, log, "from the file\n", "held: 1.0")
	equal(t, "the processes that have the work, in "+log, strings.Count(log, " data word installed"), 2)

	head := u.pods("podscale.io/role=head")[0]
	_, _ = u.box.TryKubectl("", "exec", "-n", u.namespace, head, "--", "python", "-c",
		"import psutil; [p.kill() for p in psutil.process_iter() if p.name() == 'gcs_server']")
	equal(t, "the code of run", run.awaitExit(), 1)
	contains(t, run.String(), "job mine has failed (head-lost): the head "+head+" was lost", "The head's last output")
	u.awaitPods("", 0)
}

func TestADaskJobManifestRuns(t *testing.T) {
	u := onNode(t)
	file := u.file(strings.ReplaceAll(`
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata: {name: sum}
spec:
  job:
    spec:
      restartPolicy: Never
      containers:
        - name: job
          image: IMAGE
          env: [{name: COUNT, value: "5"}]
          args: [python, -c, "import distributed; print(distributed.Client().submit(sum, range($(COUNT))).result())"]
  cluster:
    spec:
      worker:
        replicas: 1
        spec: {containers: [{name: worker, image: IMAGE, args: [dask, worker, --name, $(DASK_WORKER_NAME)]}]}
      scheduler:
        spec: {containers: [{name: scheduler, image: IMAGE, args: [dask, scheduler]}]}
        service:
          selector: {dask.org/cluster-name: sum, dask.org/component: scheduler}
          ports: [{name: tcp-comm, port: 8786}]
`, "IMAGE", sandbox.DaskImage))
	equal(t, "the output", u.run("run", file), "10")
	equal(t, "the state", u.job("sum").State, jobs.Succeeded)
	u.awaitOnlyResults()
}
