// Command enforcer runs kube-router's controller for NetworkPolicies, and none of its others, on the sandbox's node.
//
// The controller rewrites all its rules at each change of a pod. So it is shown only the pods of the namespaces whose
// names have a given prefix, and the other tests' pods cost nothing.
package main

import (
	"log"
	"os"
	"strings"
	"sync"

	"github.com/cloudnativelabs/kube-router/v2/pkg/controllers/netpol"
	"github.com/cloudnativelabs/kube-router/v2/pkg/healthcheck"
	"github.com/cloudnativelabs/kube-router/v2/pkg/options"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	kubeconfig, prefix := os.Args[1], os.Args[2]
	client := kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", kubeconfig)))
	informer := func(getter cache.Getter, resource string, kind runtime.Object) cache.SharedIndexInformer {
		source := cache.NewListWatchFromClient(getter, resource, metav1.NamespaceAll, fields.Everything())
		indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
		return cache.NewSharedIndexInformer(source, kind, 0, indexers)
	}
	pods := informer(client.CoreV1().RESTClient(), "pods", &corev1.Pod{})
	namespaces := informer(client.CoreV1().RESTClient(), "namespaces", &corev1.Namespace{})
	policies := informer(client.NetworkingV1().RESTClient(), "networkpolicies", &networkingv1.NetworkPolicy{})
	// The controller leaves alone a pod that has no address.
	must(0, pods.SetTransform(func(object any) (any, error) {
		if pod, isPod := object.(*corev1.Pod); isPod && !strings.HasPrefix(pod.Namespace, prefix) {
			pod.Status = corev1.PodStatus{}
		}
		return object, nil
	}))
	for _, each := range []cache.SharedIndexInformer{pods, namespaces, policies} {
		go each.Run(nil)
		cache.WaitForCacheSync(nil, each.HasSynced)
	}

	config := options.NewKubeRouterConfig()
	config.EnableIPv4 = true
	config.HostnameOverride = "node1"
	config.ClusterIPCIDRs = []string{"10.96.0.0/16"}
	tables, sets, err := netpol.NewIPTablesHandlers(config)
	must(0, err)
	controller := must(netpol.NewNetworkPolicyController(
		client, config, pods, policies, namespaces, &sync.Mutex{}, tables, sets))
	isShown := func(object any) bool {
		pod, isPod := object.(*corev1.Pod)
		return !isPod || strings.HasPrefix(pod.Namespace, prefix)
	}
	must(pods.AddEventHandler(
		cache.FilteringResourceEventHandler{FilterFunc: isShown, Handler: controller.PodEventHandler}))
	must(policies.AddEventHandler(controller.NetworkPolicyEventHandler))

	heartbeats := make(chan *healthcheck.ControllerHeartbeat)
	var running sync.WaitGroup
	running.Add(1)
	go controller.Run(heartbeats, nil, &running)
	for range heartbeats {
		log.Print("enforcing")
	}
}
