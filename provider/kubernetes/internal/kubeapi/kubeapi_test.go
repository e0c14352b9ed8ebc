package kubeapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

// connect returns podscale's clients and client-go's, for one server.
func connect(t *testing.T, handler http.HandlerFunc) (*kubeapi.Clients, *kubernetes.Clientset) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL + "/behind/a/proxy", QPS: -1}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	httpClient := &http.Client{Timeout: time.Minute}
	ours, err := kubeapi.New(config, httpClient)
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		t.Fatal(err)
	}
	return ours, theirs
}

func errorOf[T any](_ T, err error) error { return err }

func callEveryVerb[T, L any](t *testing.T, client kubeapi.Resource[T, L], object T) []error {
	ctx := t.Context()
	which := metav1.ListOptions{LabelSelector: "a=b", Limit: 5, TimeoutSeconds: new(int64(7))}
	deletion := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions("uid")}
	patch := metav1.PatchOptions{FieldManager: "me"}
	return []error{
		errorOf(client.Get(ctx, "a", metav1.GetOptions{ResourceVersion: "0"})),
		errorOf(client.Get(ctx, "", metav1.GetOptions{})),
		errorOf(client.List(ctx, metav1.ListOptions{})),
		errorOf(client.List(ctx, which)),
		errorOf(client.Watch(ctx, which)),
		errorOf(client.Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})),
		errorOf(client.Update(ctx, object, metav1.UpdateOptions{FieldManager: "me"})),
		errorOf(client.Patch(ctx, "a", types.MergePatchType, []byte("{}"), patch, "status")),
		client.Delete(ctx, "a", deletion),
		client.DeleteCollection(ctx, deletion, which),
	}
}

func TestRequestsAndErrorsAreThoseOfClientGo(t *testing.T) {
	// The server refuses every request, and repeats it in the error.
	ours, theirs := connect(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		echo := fmt.Sprintf("%s %s %s %s %x", r.Method, r.URL, r.Header["Accept"], r.Header["Content-Type"], body)
		http.Error(w, echo, http.StatusForbidden)
	})
	ctx, core := t.Context(), theirs.CoreV1()
	name := metav1.ObjectMeta{Name: "a"}
	pod, namespace := &corev1.Pod{ObjectMeta: name}, &corev1.Namespace{ObjectMeta: name}
	lease, secret := &coordinationv1.Lease{ObjectMeta: name}, &corev1.Secret{ObjectMeta: name}
	logs := &corev1.PodLogOptions{Container: "c", Follow: true}
	review := &authorizationv1.SelfSubjectAccessReview{}
	got := slices.Concat(
		callEveryVerb(t, ours.Pods("ml"), pod),
		callEveryVerb(t, ours.Secrets("ml"), secret),
		callEveryVerb(t, ours.Leases("ml"), lease),
		[]error{
			errorOf(ours.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})),
			errorOf(ours.Claims("ml").Get(ctx, "a", metav1.GetOptions{})),
			errorOf(ours.PodLog(ctx, "ml", "a", logs)),
			errorOf(ours.ReviewAccess(ctx, review)),
			errorOf(ours.ServerVersion(ctx)),
			errorOf(ours.ServedResources(ctx, corev1.SchemeGroupVersion)),
			errorOf(ours.ServedResources(ctx, schema.GroupVersion{Group: "ray.io", Version: "v1"})),
		},
	)
	want := slices.Concat(
		callEveryVerb(t, core.Pods("ml"), pod),
		callEveryVerb(t, core.Secrets("ml"), secret),
		callEveryVerb(t, theirs.CoordinationV1().Leases("ml"), lease),
		[]error{
			errorOf(core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})),
			errorOf(core.PersistentVolumeClaims("ml").Get(ctx, "a", metav1.GetOptions{})),
			errorOf(core.Pods("ml").GetLogs("a", logs).Stream(ctx)),
			errorOf(theirs.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})),
			errorOf(theirs.ServerVersion()),
			errorOf(theirs.ServerResourcesForGroupVersion("v1")),
			errorOf(theirs.ServerResourcesForGroupVersion("ray.io/v1")),
		},
	)
	for i := range want {
		if diff := cmp.Diff(fmt.Sprint(want[i]), fmt.Sprint(got[i])); diff != "" {
			t.Errorf("call %d (-client-go +kubeapi):\n%s", i, diff)
		}
	}
}
