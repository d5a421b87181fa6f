package kube

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The injector's marks.
const (
	injectLabel      = "outrigger.io/inject"
	statusAnnotation = "outrigger.io/status"
	agentContainer   = "outrigger-agent"
)

const notInjected = "the injector was not reached when the pod was made, or the label came later; restart the pod"

// PodCheck reports the pods that are labelled for an agent and have none. The injector
// cannot: the API server admits a pod without a word when it fails to reach it.
type PodCheck struct {
	client  *client
	log     *slog.Logger
	skipped []string // namespaces
	found   atomic.Pointer[map[podName]string]
}

type podName struct{ namespace, name string }

// object is as much of a pod or a namespace as is read.
type object struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ InitContainers, Containers []container }
}

type container struct{ Name string }

// NewPodCheck checks the options without calling the API server.
func NewPodCheck(o Options, log *slog.Logger, meter metric.Meter) (*PodCheck, error) {
	client, err := o.client()
	if err != nil {
		return nil, err
	}
	c := &PodCheck{client: client, log: log, skipped: o.KubernetesSkipNamespaces}
	c.Forget()
	_, err = meter.Int64ObservableGauge("outrigger_pods_without_agent",
		metric.WithDescription("Pods that are labelled for an agent and have none, by pod_namespace."), metric.WithInt64Callback(c.observe))
	return c, err
}

// Forget drops what was found, for when another collector takes over.
func (c *PodCheck) Forget() { c.found.Store(&map[podName]string{}) }

// Pass looks at every labelled pod, and logs each that is newly found without an agent.
func (c *PodCheck) Pass(ctx context.Context) error {
	found, err := c.find(ctx)
	if err != nil {
		return err
	}
	before := *c.found.Swap(&found)
	for pod, reason := range found {
		if _, known := before[pod]; !known {
			c.log.Warn("a labelled pod has no agent", "namespace", pod.namespace, "pod", pod.name, "reason", reason)
		}
	}
	return nil
}

// find returns the reason for each pod.
func (c *PodCheck) find(ctx context.Context) (map[podName]string, error) {
	found := map[podName]string{}
	pods := func(path, labels string) error {
		query := url.Values{"labelSelector": {labels}, "fieldSelector": {"status.phase!=Succeeded,status.phase!=Failed"}}
		return c.each(ctx, path, query, func(pod object) {
			hasAgent := slices.Contains(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), container{agentContainer})
			if meta := pod.Metadata; !hasAgent && meta.DeletionTimestamp == nil && !slices.Contains(c.skipped, meta.Namespace) {
				found[podName{meta.Namespace, meta.Name}] = cmp.Or(meta.Annotations[statusAnnotation], notInjected)
			}
		})
	}
	var namespaces []string
	err := c.each(ctx, "/api/v1/namespaces", url.Values{"labelSelector": {injectLabel + "=enabled"}}, func(namespace object) {
		namespaces = append(namespaces, namespace.Metadata.Name)
	})
	for i := 0; i < len(namespaces) && err == nil; i++ {
		err = pods("/api/v1/namespaces/"+namespaces[i]+"/pods", injectLabel+"!=disabled")
	}
	if err != nil {
		return nil, err
	}
	return found, pods("/api/v1/pods", injectLabel+"=enabled")
}

// each visits a list, a page at a time.
func (c *PodCheck) each(ctx context.Context, path string, query url.Values, visit func(object)) error {
	type page struct {
		Metadata metav1.ListMeta
		Items    []object
	}
	query.Set("limit", "250")
	for {
		list, err := call[page](ctx, c.client, request{method: http.MethodGet, path: path, query: query, permission: "list pods and namespaces"})
		for _, item := range list.Items {
			visit(item)
		}
		if err != nil || list.Metadata.Continue == "" {
			return err
		}
		query.Set("continue", list.Metadata.Continue)
	}
}

func (c *PodCheck) observe(_ context.Context, observer metric.Int64Observer) error {
	counts := map[string]int64{}
	for pod := range *c.found.Load() {
		counts[pod.namespace]++
	}
	for namespace, n := range counts {
		// Prometheus gives every series the namespace of its target.
		observer.Observe(n, metric.WithAttributes(attribute.String("pod_namespace", namespace)))
	}
	return nil
}
