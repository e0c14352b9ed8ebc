package certificates

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/pki"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
	"github.com/podscale/podscale/provider/kubernetes/internal/watchloop"
)

const (
	// watchTimeout bounds how long a watch that has silently died can keep a pod waiting.
	watchTimeout = time.Minute
	// keysLife is how long the keys are used before they are read again, so that a launch of many pods reads them once.
	keysLife = 5 * time.Second
)

// IssueCertificates implements [provider.Certifier]. Each watch begins with the pods that are waiting already.
func (c *Certifier) IssueCertificates(ctx context.Context) error {
	client, err := c.connector.ForCluster()
	if err != nil {
		return err
	}
	i := &issuer{client: client}
	waiting := metav1.ListOptions{LabelSelector: client.Cluster.Selector() + "," + provider.TagAwaitsCertificate}
	return watchloop.Loop{
		Open: func(ctx context.Context) (watch.Interface, error) {
			watcher, err := client.Streaming.Pods(client.Namespace).Watch(ctx, waiting)
			return watcher, apierr.Wrap(err, "watching the pods that wait for a certificate")
		},
		OnEvent: func(event watch.Event) (reopen bool, _ error) {
			pod, isPod := event.Object.(*corev1.Pod)
			if !isPod || event.Type == watch.Deleted || len(pod.Status.PodIPs) == 0 {
				return !isPod, nil
			}
			return false, i.issue(ctx, pod)
		},
		Timeout:        watchTimeout,
		Delay:          time.Second,
		DelayFromStart: true,
	}.Run(ctx)
}

// issuer signs the certificates of pods.
type issuer struct {
	client    *kube.Client
	authority pki.Pair
	sharedKey []byte
	readAt    time.Time
}

func (i *issuer) readKeys(ctx context.Context) error {
	if time.Since(i.readAt) < keysLife {
		return nil
	}
	authority, err := store.GetSecret(ctx, i.client, podshape.AuthorityComponent)
	if err != nil {
		return err
	}
	shared, err := store.GetSecret(ctx, i.client, podshape.TLSComponent)
	if err != nil {
		return err
	}
	i.authority = pairOf(authority)
	i.sharedKey = pairOf(shared).Key
	i.readAt = time.Now()
	return nil
}

func (i *issuer) issue(ctx context.Context, pod *corev1.Pod) error {
	if err := i.readKeys(ctx); err != nil {
		return err
	}
	hosts := sharedHosts(i.client)
	for _, address := range pod.Status.PodIPs {
		hosts = append(hosts, address.IP)
	}
	certificate, err := i.authority.Issue(i.sharedKey, hosts, time.Now())
	if err != nil {
		return err
	}
	// The UID keeps the certificate from a later pod of the same name, which has another address.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid":         pod.UID,
		"labels":      map[string]any{provider.TagAwaitsCertificate: nil},
		"annotations": map[string]string{podshape.AnnotationCertificate: string(certificate)},
	}})
	err = apierr.Retry(ctx, apierr.IsTransient, func() error {
		_, err := i.client.Pods().Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return apierr.Wrap(err, "giving pod/%s its certificate", pod.Name)
}
