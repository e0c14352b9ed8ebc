package kubernetes_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const withAttachments = `
pod:
  spec:
    volumes: [{name: scratch, persistentVolumeClaim: {claimName: data}}]
    containers: [{name: main, image: busybox, env: [{name: ME, value: "${RAY_POD_NAME}"}]}]
service: {spec: {ports: [{port: 8000}]}}
ingress:
  spec:
    rules:
      - host: ${RAY_POD_NAME}.example.org
        http:
          paths: [{path: /, pathType: Prefix, backend: {service: {name: "${RAY_POD_NAME}", port: {number: 8000}}}}]
volume_claims:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestEachNodeHasItsOwnObjectsWhichAreDeletedWithIt(t *testing.T) {
	r := newRig(t)
	nodes := r.create(2, withAttachments)
	for _, node := range nodes {
		service, err := r.box.Client.CoreV1().Services(r.namespace).Get(t.Context(), node.ID, metav1.GetOptions{})
		must(t, err)
		selected := r.box.LivePods(t, r.namespace, labels.FormatLabels(service.Spec.Selector))
		if len(selected) != 1 || selected[0].Name != node.ID || service.OwnerReferences[0].UID != selected[0].UID {
			t.Fatalf("the Service of %s selects %d pods, and is owned by %v",
				node.ID, len(selected), service.OwnerReferences)
		}
		equal(t, "the pod's claim", selected[0].Spec.Volumes[0].PersistentVolumeClaim.ClaimName, node.ID+"-data")
		equal(t, "the pod's variable", r.query("pod/"+node.ID, "{..env[?(@.name=='ME')].value}"), node.ID)
		equal(t, "the Ingress", r.query("ingress/"+node.ID, "{..host} {..service.name}"),
			node.ID+".example.org "+node.ID)
	}
	must(t, r.Terminate(t.Context(), nodes[0].ID))

	r.proxy.Inject(`^POST .*/ingresses$`, 1, sandbox.Answer(403, "not today"))
	made, err := r.Create(t.Context(), request(1, withAttachments))
	fails(t, err, provider.ErrDenied, "ingress/", "not today")
	equal(t, "nodes of the failed create", len(made), 0)

	survivor := nodes[1].ID
	want := "pod/" + survivor + " service/" + survivor +
		" ingress.networking.k8s.io/" + survivor + " persistentvolumeclaim/" + survivor + "-data"
	sandbox.Eventually(t, func() error {
		got := strings.Join(r.box.Owned(t, r.namespace), " ")
		return sandbox.Unless(got == want, "there are %s", got)
	})
}

func TestARepeatedCreateMakesANodesMissingObjects(t *testing.T) {
	r := newRig(t)
	create := request(1, withAttachments)
	nodes, err := r.Create(t.Context(), create)
	must(t, err)
	r.kubectl("delete", "service", nodes[0].ID) // as if the plugin had died before creating it
	_, err = r.Create(t.Context(), create)
	must(t, err)
	equal(t, "objects", len(r.box.Owned(t, r.namespace)), 4)
}

func TestARepeatedCreateThatIsCancelledLeavesACompleteNodeAlone(t *testing.T) {
	r := newRig(t)
	create := request(1, withAttachments)
	_, err := r.Create(t.Context(), create)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	r.proxy.Inject(`^GET .*/services/`, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		cancel()
		sandbox.Answer(503, "away")(w, request, upstream)
	})
	_, err = r.Create(ctx, create)
	fails(t, err, provider.ErrIndeterminate)
	equal(t, "deletes", r.proxy.Count(`^DELETE `), 0)
}
