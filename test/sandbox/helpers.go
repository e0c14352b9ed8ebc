package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// waitTimeout is far longer than anything should take. It only ends a test that has failed, and does not check speed.
const waitTimeout = 5 * time.Minute

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		began := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %s: %v", waitTimeout, err)
		}
		// A check that starts a program would otherwise take much of the CPU from the pods that it waits for.
		time.Sleep(max(pause, min(4*time.Since(began), 2*time.Second)))
	}
}

// Unless returns nil if a condition holds, and a formatted error otherwise.
func Unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewName returns a name that no other test has.
func NewName() string { return "t-" + strings.ToLower(rand.Text()[:8]) }

// Namespace makes a namespace that is ready for pods. Its pods are removed when the test ends.
func (s *Sandbox) Namespace(t testing.TB) string {
	t.Helper()
	return s.namespace(t, NewName())
}

func (s *Sandbox) namespace(t testing.TB, name string) string {
	t.Helper()
	core := s.Client.CoreV1()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := core.Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	Must(t, err)
	Eventually(t, func() error {
		_, err := core.ServiceAccounts(name).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	t.Cleanup(func() {
		ctx := context.Background()
		all := metav1.ListOptions{}
		_ = s.Client.AppsV1().Deployments(name).DeleteCollection(ctx, metav1.DeleteOptions{}, all)
		_ = core.Pods(name).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, all)
	})
	return name
}

// TryKubectl runs kubectl as the administrator, and returns its standard output.
func (s *Sandbox) TryKubectl(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	flags := []string{"--kubeconfig", s.Kubeconfig, "--cache-dir", filepath.Dir(s.Kubeconfig)}
	cmd := exec.Command(filepath.Join(s.Programs, "kubectl"), append(flags, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// Kubectl is like [Sandbox.TryKubectl], but fails the test on an error.
func (s *Sandbox) Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	out, err := s.TryKubectl(stdin, args...)
	Must(t, err)
	return out
}

// Owned names every object in a namespace that belongs to a podscale cluster.
func (s *Sandbox) Owned(t testing.TB, namespace string) []string {
	t.Helper()
	const kinds = "pods,services,ingresses,persistentvolumeclaims,configmaps,secrets,serviceaccounts,roles," +
		"rolebindings,leases,deployments,jobs,events,networkpolicies"
	return strings.Fields(s.Kubectl(t, "", "get", kinds, "-n", namespace, "-l", "podscale.io/cluster", "-o", "name"))
}

// LivePods lists the pods that a selector matches and that are not being deleted.
func (s *Sandbox) LivePods(t testing.TB, namespace, selector string) []corev1.Pod {
	t.Helper()
	list, err := s.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	Must(t, err)
	var live []corev1.Pod
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			live = append(live, pod)
		}
	}
	return live
}

// SetStatus merges JSON into a pod's status, as a kubelet would.
func (s *Sandbox) SetStatus(t testing.TB, namespace, pod, status string) {
	t.Helper()
	patch := []byte(`{"status":` + status + `}`)
	pods := s.Client.CoreV1().Pods(namespace)
	_, err := pods.Patch(t.Context(), pod, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	Must(t, err)
}

// Quota sets a namespace's one quota, such as "pods=2", and waits until it is enforced.
func (s *Sandbox) Quota(t testing.TB, namespace, hard string) {
	t.Helper()
	manifest := s.Kubectl(t, "", "create", "quota", "limit", "--hard", hard, "--dry-run=client", "-o", "yaml")
	s.Kubectl(t, manifest, "apply", "-n", namespace, "-f", "-")
	Eventually(t, func() error {
		quota, err := s.Client.CoreV1().ResourceQuotas(namespace).Get(t.Context(), "limit", metav1.GetOptions{})
		if err != nil {
			return err
		}
		enforced := fmt.Sprint(quota.Spec.Hard) == fmt.Sprint(quota.Status.Hard) && len(quota.Status.Used) > 0
		return Unless(enforced, "the quota is not counted yet")
	})
}

// User returns the path of a kubeconfig for a new account that has only the given rights, in one namespace.
func (s *Sandbox) User(t testing.TB, namespace string, rules ...rbacv1.PolicyRule) string {
	t.Helper()
	ctx := t.Context()
	meta := metav1.ObjectMeta{Name: NewName()}
	accounts := s.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, metav1.CreateOptions{})
	Must(t, err)
	role := &rbacv1.Role{ObjectMeta: meta, Rules: rules}
	_, err = s.Client.RbacV1().Roles(namespace).Create(ctx, role, metav1.CreateOptions{})
	Must(t, err)
	_, err = s.Client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: meta.Name}},
	}, metav1.CreateOptions{})
	Must(t, err)
	token, err := accounts.CreateToken(ctx, meta.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Must(t, err)
	Eventually(t, func() error {
		_, err := s.TryKubectl("", "auth", "can-i", rules[0].Verbs[0], rules[0].Resources[0],
			"-n", namespace, "--as", "system:serviceaccount:"+namespace+":"+meta.Name)
		return err
	})
	return s.EditKubeconfig(t, func(_ *api.Cluster, user *api.AuthInfo, context *api.Context) {
		user.Token = token.Status.Token
		context.Namespace = namespace
	})
}

// EditKubeconfig returns the path of a changed copy of the administrator's kubeconfig.
func (s *Sandbox) EditKubeconfig(t testing.TB, edit func(*api.Cluster, *api.AuthInfo, *api.Context)) string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	Must(t, err)
	context := config.Contexts[config.CurrentContext]
	edit(config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo], context)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, clientcmd.WriteToFile(*config, path))
	return path
}

// AwaitKinds waits until the resources of new CRDs are served.
func (s *Sandbox) AwaitKinds(t testing.TB, resources ...string) {
	t.Helper()
	Eventually(t, func() error {
		_, err := s.TryKubectl("", "get", strings.Join(resources, ","))
		return err
	})
}
