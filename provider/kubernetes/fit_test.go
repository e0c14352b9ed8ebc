package kubernetes_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/test/sandbox"
)

func TestAKubeconfigWithAnAuthProviderSignsIn(t *testing.T) {
	r := newRig(t)
	// A ServiceAccount's token is a JWT like any id-token, and the API server knows its rights.
	account, err := clientcmd.LoadFromFile(r.box.User(t, r.namespace, rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"},
	}))
	must(t, err)
	token := account.AuthInfos[account.Contexts[account.CurrentContext].AuthInfo].Token
	list := func(name, token string) error {
		kubeconfig := r.box.EditKubeconfig(t, func(_ *api.Cluster, user *api.AuthInfo, _ *api.Context) {
			config := map[string]string{
				"idp-issuer-url": r.box.Config.Host,
				"client-id":      sandbox.NewName(),
				"id-token":       token,
			}
			*user = api.AuthInfo{AuthProvider: &api.AuthProviderConfig{Name: name, Config: config}}
		})
		_, err := r.open(provider.Config{Kubeconfig: kubeconfig}).List(t.Context(), provider.Filter{})
		return err
	}
	must(t, list("oidc", token))
	expired := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 1}`)) + ".e30"
	fails(t, list("oidc", expired), provider.ErrDenied, "cannot sign in")
	fails(t, list("gcp", ""), provider.ErrDenied, "gke-gcloud-auth-plugin")
	fails(t, list("azure", ""), provider.ErrDenied, "kubelogin")
}

func TestAKubeconfigOfSeveralFilesIsPinned(t *testing.T) {
	box := sandbox.ControlPlane(t)
	namespace := box.Namespace(t)
	whole, err := clientcmd.LoadFromFile(box.Kubeconfig)
	must(t, err)
	t.Chdir(t.TempDir())
	must(t, clientcmd.WriteToFile(api.Config{AuthInfos: whole.AuthInfos}, "users"))
	whole.AuthInfos = nil
	must(t, clientcmd.WriteToFile(*whole, "clusters"))
	t.Setenv("KUBECONFIG", "clusters:absent::users")
	first, err := kubernetes.Open(t.Context(), provider.Config{Cluster: "train", Namespace: namespace})
	must(t, err)
	pinned := first.(provider.Pinner).Pinned()
	must(t, first.Close())

	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "other"))
	later, err := kubernetes.Open(t.Context(), pinned)
	must(t, err)
	defer later.Close()
	_, err = later.Create(t.Context(), request(1, unattended))
	must(t, err)
	equal(t, "pods", len(box.LivePods(t, namespace, "")), 1)

	for _, file := range filepath.SplitList(pinned.Kubeconfig) {
		must(t, os.RemoveAll(file))
	}
	gone, err := kubernetes.Open(t.Context(), pinned)
	must(t, err)
	defer gone.Close()
	_, err = gone.List(t.Context(), provider.Filter{})
	fails(t, err, provider.ErrDenied, "no such file")
}

func TestAGroupAloneRestartsNoCompanion(t *testing.T) {
	r := newRig(t)
	const companions = `
companions:
  redis: {preset: redis, volume: {size: 1Gi}, args: [--maxmemory, 1gb]}
  fill: {kind: Job, image: x, volume: {size: 1Gi, mount_path: /data}}
`
	groups := func() string {
		return r.query("deployments,jobs", "{range .items[*]}({.spec.template.spec.securityContext.fsGroup}){end}")
	}
	restores := func(spec provider.Spec, want string) {
		t.Helper()
		r.kubectl("delete", "deployment", "train-redis")
		_, err := r.Restore(t.Context(), spec)
		must(t, err)
		equal(t, "the groups after a restore", groups(), want)
	}
	// With this patch, the companions are what a release that sets no group makes.
	bootstrap(t, r, provider.Spec{
		Settings: []byte(companions + "patches: [{patch: {spec: {securityContext: {fsGroup: null}}}}]"),
	})
	spec := provider.Spec{Settings: []byte(companions)}
	restores(spec, "()()")
	equal(t, "what an upgrade changes", bootstrap(t, r, spec), "")

	spec.Settings = []byte(strings.Replace(companions, "1gb", "2gb", 1))
	equal(t, "what an edit changes", bootstrap(t, r, spec), "Deployment/train-redis changed")
	equal(t, "what the next up changes", bootstrap(t, r, spec), "")
	restores(spec, "(999)()")
}
