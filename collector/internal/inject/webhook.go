package inject

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	injectLabel = "outrigger.io/inject"
	// maxReview is above what an API server sends: it caps an object at 3 MiB.
	maxReview = 8 << 20
)

// webhook answers AdmissionReviews. Which pods it is asked about is decided by
// the selectors in the chart.
type webhook struct {
	log         *slog.Logger
	template    *template
	namespace   string
	collectorCA func() (string, error)
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "want an AdmissionReview of at most 8 MiB, with a request", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	changes, warnings := h.admit(review.Request)
	response.Warnings = warnings
	if len(changes) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, _ = json.Marshal(changes) // holds only API types, which always encode
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func (h *webhook) admit(request *admissionv1.AdmissionRequest) (patch, []string) {
	if request.Kind.Kind != "Pod" || request.Operation != admissionv1.Create || request.Namespace == h.namespace {
		return nil, nil
	}
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return nil, []string{"outrigger: no agent added: " + err.Error()}
	}
	isAgent := func(c corev1.Container) bool { return c.Name == h.template.Agent.Name }
	if pod.Labels[injectLabel] == "disabled" || slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), isAgent) {
		return nil, nil
	}
	log := h.log.With("namespace", request.Namespace, "pod", cmp.Or(pod.Name, pod.GenerateName))

	s, err := h.sidecarFor(pod)
	if err != nil {
		// Nobody reads the warnings of a pod that a controller made, so the pod keeps the reason.
		log.Warn("no agent added", "reason", err)
		var changes patch
		changes.annotate(pod, map[string]string{statusAnnotation: fmt.Sprintf("skipped: %.500s", err)})
		return changes, []string{"outrigger: no agent added: " + err.Error()}
	}
	changes := s.patch()
	log.Info("agent added", "transparent", s.transparent, "warnings", s.warnings)
	return changes, s.warnings
}

func (h *webhook) sidecarFor(pod *corev1.Pod) (*sidecar, error) {
	ca, err := h.collectorCA()
	if err != nil {
		return nil, err
	}
	return newSidecar(h.template, pod, ca)
}
