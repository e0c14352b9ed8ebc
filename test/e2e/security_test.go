package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

// This file has the token, TLS and the network policy on real pods.

const (
	tokenAndTLS = "security: {token: true, tls: true}\n"
	allSwitches = "security: {token: true, tls: true, " +
		"network_policy: {allow: [{podSelector: {matchLabels: {a: b}}}]}}\n"
)

// underPolicies returns a user on the node, in a namespace whose NetworkPolicies are enforced.
func underPolicies(t *testing.T) *user {
	u := onNode(t)
	u.namespace = u.box.EnforcedNamespace(t)
	return u
}

// startOutsider starts a pod that belongs to no cluster.
func (u *user) startOutsider() {
	u.kubectl("run", "outsider", "--image", sandbox.RayImage, "--command", "--", "sleep", "3600")
}

// asOutsider runs a Python script in that pod.
func (u *user) asOutsider(script string) string {
	u.t.Helper()
	u.kubectl("wait", "--for=condition=Ready", "pod/outsider", "--timeout=5m")
	const limit = "import faulthandler; faulthandler.dump_traceback_later(280, exit=True)\n"
	return u.box.Kubectl(u.t, limit+script, "-n", u.namespace, "exec", "-i", "outsider", "--", "python", "-")
}

// awaitReach waits until the outsider can, or cannot, open a connection to an address.
func (u *user) awaitReach(host string, port int, want string) {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		got := u.asOutsider(fmt.Sprintf(`import socket
try: socket.create_connection((%q, %d), 5); print("connected")
except (ConnectionRefusedError, TimeoutError): print("shut out")`, host, port))
		return unless(got == want, "the outsider is %s", got)
	})
}

// clientFiles runs `podscale env`, and returns Python that writes its files, and another authority's, into /tmp.
func (u *user) clientFiles(cluster string) string {
	dir := filepath.Join(u.t.TempDir(), "it's new")
	printed := u.run("env", cluster, "--dir", dir)
	contains(u.t, printed, "export ", `it'\''s new/tls.key'`)
	files := map[string]string{}
	entries, err := os.ReadDir(dir)
	must(u.t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(u.t, err)
		equal(u.t, "the mode of "+entry.Name(), info.Mode(), 0o600)
		files[entry.Name()] = read(u.t, filepath.Join(dir, entry.Name()))
	}
	u.checkNoSecretShows(printed)
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	must(u.t, err)
	files["other.crt"], files["other.key"] = string(certificate), string(key)
	return "files = " + encode(u.t, files) + "\nfor name in files: open('/tmp/' + name, 'w').write(files[name])\n"
}

// secrets returns the generated token, password and keys of the namespace. Of a key it returns one line.
func (u *user) secrets() map[string]string {
	found := map[string]string{}
	for _, secret := range decode[corev1.SecretList](u.t, u.kubectl("get", "secrets", "-o", "json")).Items {
		for key, value := range secret.Data {
			switch key {
			case "token", "password":
				found[secret.Name] = string(value)
			case "tls.key":
				found[secret.Name] = strings.Split(string(value), "\n")[2]
			}
		}
	}
	must(u.t, unless(len(found) > 0, "there is no secret to look for"))
	return found
}

// checkNoSecretShows looks in some texts, and in all that the namespace holds outside its Secrets.
func (u *user) checkNoSecretShows(texts ...string) {
	u.t.Helper()
	texts = append(texts, u.kubectl("get", "configmaps,events,pods,deployments,services", "-o", "yaml"))
	for _, pod := range u.pods("") {
		log, _ := u.box.TryKubectl("", "-n", u.namespace, "logs", pod, "--all-containers") // The pod may have gone.
		texts = append(texts, log)
	}
	for name, secret := range u.secrets() {
		for _, text := range texts {
			if at := strings.Index(text, secret); at >= 0 {
				u.t.Errorf("the content of %s shows after: %s", name, text[max(0, at-300):at])
			}
		}
	}
}

const rayProbe = `import grpc, urllib.error, urllib.request
own = lambda name: files[name].encode()
def gcs(credentials, token):
    channel = grpc.secure_channel("r-head:6379", credentials) if credentials else grpc.insecure_channel("r-head:6379")
    call = channel.unary_unary("/ray.rpc.NodeInfoGcsService/GetClusterId")
    try: call(b"", timeout=60, metadata=[("authorization", "Bearer " + token)] if token else [])
    except grpc.RpcError as error: return error.code().name
    return "OK"
def dashboard(token):
    headers = {"Authorization": "Bearer " + token} if token else {}
    try: return urllib.request.urlopen(urllib.request.Request("http://r-head:8265/api/jobs/", headers=headers)).status
    except urllib.error.HTTPError as error: return error.code
tls = lambda *pair: grpc.ssl_channel_credentials(own("ca.crt"), *map(own, pair))
token = files["token"]
print("all:", gcs(tls("tls.key", "tls.crt"), token))
print("no token:", gcs(tls("tls.key", "tls.crt"), ""))
print("no TLS:", gcs(None, token))
print("no certificate:", gcs(tls(), token))
print("another authority:", gcs(tls("other.key", "other.crt"), token))
print("dashboard:", dashboard(""), dashboard("wrong"), dashboard(token))
`

// The object is too large to travel with a reply, so one worker fetches it from the other.
const rayWork = `import ray
ray.init()
made = ray.remote(resources={"special": 1})(lambda: bytes(5_000_000)).remote()
print("size", ray.get(ray.remote(label_selector={"ray.io/node-group": "plain"})(lambda x: len(x)).remote(made)))`

func TestALockedRayClusterShutsOutOthersAndScalesFromZeroAndBack(t *testing.T) {
	u := underPolicies(t)
	u.startOutsider()
	const companion = `
provider:
  companions:
    client:
      kind: Job
      image: rayproject/ray:2.54.0
      command: [sh, -c, 'until wget -q -O- --header "Authorization: Bearer $RAY_AUTH_TOKEN" r-head:8265/api/jobs/;
        do sleep 2; done; test -s $RAY_TLS_SERVER_KEY']
`
	open, locked := u.file(rayCluster+companion+tokenAndTLS), u.file(rayCluster+companion+allSwitches)
	owner := u.withJobsRole(locked)
	printed := owner.run("up", "-d", "--autoscaler-image", autoscalerImage, open)
	contains(t, printed, `eval "$(podscale `)
	equal(t, "what the outsider gets", u.asOutsider(u.clientFiles("r")+rayProbe), `all: OK
no token: UNAUTHENTICATED
no TLS: UNAVAILABLE
no certificate: UNAVAILABLE
another authority: UNAVAILABLE
dashboard: 401 403 200`)
	files := u.run("exec", "r", "--", "sh", "-c", "cat /podscale/tls/*; env")
	equal(t, "whether the head has the authority's key", strings.Contains(files, u.secrets()["podscale-r-ca"]), false)

	t.Log("the policy, which replaces no node")
	before := u.nodeUIDs()
	u.awaitReach("r-head", 6379, "connected")
	owner.run("up", "-d", locked)
	u.awaitReach("r-head", 6379, "shut out")
	equal(t, "the nodes", u.nodeUIDs(), before)
	forward := u.forward("r", "0:8265")
	forward.await("needs the cluster's credentials")
	sandbox.Eventually(t, func() error {
		page, err := fetch(forward.url + "/api/gcs_healthz")
		return unless(page == "success", "got %q, %v", page, err)
	})
	forward.interrupt()

	t.Log("a job from zero workers")
	job := owner.try("run", "--on=r", "--", "python", "-c", rayWork)
	contains(t, job.stdout+job.stderr, "size 5000000")
	logs := u.run("exec", "r", "--", "sh", "-c", "cat /tmp/ray/session_latest/logs/*.* 2>/dev/null; true")
	u.checkNoSecretShows(printed, job.stdout, job.stderr, logs, u.run("status", "r", "-o", "json"),
		u.run("render", locked))
	u.awaitWorkers(nil)
	u.await("r", "the companion", func(s autoscaler.Status) bool { return s.Companions[0].Condition == "complete" })
	u.kubectl("label", "pod", "outsider", "a=b")
	u.awaitReach("r-head", 6379, "connected")

	contains(t, u.try("up", "-d", u.file(rayCluster)).stderr, "changes the token or TLS", "--restart-head")
	owner.run("down", "r", "--yes")
	u.kubectl("delete", "pod", "outsider", "--force")
	u.awaitOnlyResults()
}

func TestALockedRayJobRunsAndLeavesOnlyItsResult(t *testing.T) {
	u := underPolicies(t)
	u.kubectl("label", "namespace", u.namespace, "pod-security.kubernetes.io/enforce=restricted")
	file := u.file(rayCluster + restrictedPods + allSwitches)
	const work = "import ray; print('sum', ray.get(ray.remote(lambda: 1 + 2).remote()))"
	contains(t, u.withJobsRole(file).run("run", file, "--", "python", "-c", work), "sum 3")
	u.awaitOnlyResults()
}

const daskProbe = `import distributed, gc, os, socket, urllib.request
gc.disable()  # Dask deadlocks if a client that has failed is collected while another starts, or at the exit.
def connect(scheme, name):
    own = dict(tls_client_cert=f"/tmp/{name}.crt", tls_client_key=f"/tmp/{name}.key") if name else {}
    security = distributed.Security(tls_ca_file="/tmp/ca.crt", **own)
    timeout = 30 if name == "tls" else 3
    try: distributed.Client(scheme + "://frames-head:8786", security=security, timeout=timeout).close()
    except Exception: return "refused"
    return "connected"
print("all:", connect("tls", "tls"))
print("no TLS:", connect("tcp", ""))
print("no certificate:", connect("tls", ""))
print("another authority:", connect("tls", "other"))
try: urllib.request.urlopen("http://frames-head:8790/workers")
except ConnectionError: print("the autoscaler's port: refused")
print(end="", flush=True)
os._exit(0)
`

func TestALockedDaskClusterShutsOutOthersAndKeepsItsResults(t *testing.T) {
	u := underPolicies(t)
	u.startOutsider()
	text := read(t, example("dask/cluster.yaml"))
	u.run("up", "-d", "--autoscaler-image", autoscalerImage, u.file(text+"security: {token: true}\n"))
	equal(t, "what the outsider gets", u.asOutsider(u.clientFiles("frames")+daskProbe), `all: connected
no TLS: refused
no certificate: refused
another authority: refused
the autoscaler's port: refused`)
	u.awaitReach("frames-head", 8787, "connected")
	u.run("up", "-d", u.file(text+allSwitches))
	u.awaitReach("frames-head", 8787, "shut out")

	t.Log("a result that cannot be made again, on a worker whose pod is deleted")
	const connect = "import distributed\nclient = distributed.Client('tls://127.0.0.1:8786')\n"
	u.python("frames", connect+"client.submit(int).result()\nclient.datasets['kept'] = client.scatter(7)")
	u.kubectl("delete", "pods", "-l", workers)
	kept := u.python("frames", connect+"print(client.datasets['kept'].result())\ndel client.datasets['kept']")
	equal(t, "the result", kept, "7")
	u.checkNoSecretShows(u.run("status", "frames", "-o", "json"))
	u.awaitPods(workers, 0)
	u.downLeavesNothing("frames")
}

func TestALockedDaskJobRunsAndLeavesOnlyItsResult(t *testing.T) {
	u := underPolicies(t)
	const work = "import distributed, os; print(distributed.Client().submit(os.getenv, 'WORD').result())"
	file := u.file(read(t, example("dask/cluster.yaml")) + allSwitches)
	equal(t, "the output", u.run("run", file, "--env=WORD=word", "--", "python", "-c", work), "word")
	u.awaitOnlyResults()
}

func TestARayThatHasNoTokenIsRefusedAndNotRunOpen(t *testing.T) {
	u := onNode(t)
	// The sandbox has one version of Ray, so the head's `ray` is one that says that it is older.
	const olderRay = `
head_setup_commands:
  - |
    mkdir -p ~/bin && cat >~/bin/ray <<EOF
    #!$(command -v python)
    import ray, ray.scripts.scripts
    ray.__version__ = "2.39.0"
    ray.scripts.scripts.main()
    EOF
    chmod +x ~/bin/ray
head_start_ray_commands: [~/bin/ray start --head --port=6379]
security: {token: true}
`
	refused := u.try("up", u.file(rayCluster+olderRay), "--metrics-address=off")
	equal(t, "the exit code", refused.code, 1)
	contains(t, refused.stderr, "the file asks for a token, which Ray has from 2.52 on, and this is Ray 2.39.0")
	u.downLeavesNothing("r")
}
